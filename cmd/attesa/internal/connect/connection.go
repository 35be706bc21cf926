package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// Flags say where a client command finds the waiter.
type Flags struct {
	Credentials
	broker         string
	prefix         string
	connectTimeout input.Duration
	Name           string // see [client.Options.Name]; no flag sets it
}

// Register adds the flags to a command, after its own.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.SortFlags = false // so that these come after the command's own
	f.connectTimeout = input.Duration(5 * time.Second)
	flags.StringVar(&f.broker, "broker", "tcp://127.0.0.1:1883",
		"the broker's `URL`: tcp, tls, ws or wss; or several, with commas")
	flags.StringVar(&f.prefix, "prefix", string(wire.DefaultPrefix), "the `LEVEL` that the waiter's topics stand under")
	flags.Var(&f.connectTimeout, "connect-timeout", "keep trying to reach the broker, and then the waiter, this long")
	input.FromEnvironment(flags, "broker", "prefix", "connect-timeout")
	f.Credentials.Register(flags)
}

// WithClient connects, calls use, and disconnects.
func (f *Flags) WithClient(ctx context.Context, use func(*client.Client) error) error {
	if f.broker == "" || f.prefix == "" { // the defaults might name another waiter
		return exit.UsageError("--broker or --prefix is empty; is a shell variable unset?")
	}
	password, err := f.password()
	if err != nil {
		return err
	}
	tlsConfig, err := f.tlsConfig()
	if err != nil {
		return err
	}
	c, err := client.Connect(ctx, client.Options{
		Broker:         f.broker,
		Prefix:         f.prefix,
		Username:       f.Username,
		Password:       password,
		TLS:            tlsConfig,
		ConnectTimeout: time.Duration(f.connectTimeout),
		Name:           f.Name,
	})
	switch {
	case err == nil:
		defer c.Close()
		return f.withRemedy(ctx, use(c))
	case isUnreachable(err) || ctx.Err() != nil:
		return f.withRemedy(ctx, err)
	case f.Username == "" && f.Cert == "" && isNotAuthorized(err):
		return exit.UsageError("%w\nGive --username, with --password-file or $ATTESA_PASSWORD. "+
			"If the broker should need no login, check --prefix.", err)
	case password != strings.TrimSpace(password):
		return exit.UsageError("%w\nThe password starts or ends with a space, which counts as part of it.", err)
	}
	return exit.UsageError("%w", err)
}

func isNotAuthorized(err error) bool {
	rejected, ok := errors.AsType[*client.RejectedError](err)
	return ok && rejected.Code == string(wire.NotAuthorized)
}

func isUnreachable(err error) bool {
	return errors.Is(err, client.ErrNoBroker) ||
		errors.Is(err, client.ErrNoWaiter) ||
		errors.Is(err, client.ErrInterrupted)
}

// withRemedy adds the next step to an error of the connection, and leaves any other as it is.
func (f *Flags) withRemedy(ctx context.Context, err error) error {
	var remedy string
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case untrusted:
		remedy = "Give the certificate of the broker's CA with --ca, and name the broker as its own certificate does."
	case errors.Is(err, client.ErrNoBroker):
		remedy = "Start one with 'attesa serve', or name yours with --broker."
	case errors.Is(err, client.ErrNoWaiter):
		first, _, _ := strings.Cut(f.broker, ",")
		remedy = "Start one with 'attesa serve --upstream " + first + "', or check --prefix."
	case ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
		return exit.ErrCancelled
	default:
		return err
	}
	return exit.With(exit.Unavailable, "%w\n%s", err, remedy)
}

// Parser reads a request as the waiter will, so that a mistake shows before
// anything is sent. It leaves the limits to the waiter, which knows its own.
func (f *Flags) Parser() wire.Parser {
	const none = math.MaxInt32
	return wire.Parser{Prefix: cmp.Or(wire.Prefix(f.prefix), wire.DefaultPrefix), Limits: &limits.Limits{
		MaxTopicLength: none, MaxTopicDepth: none, MaxRequestSize: none,
		MaxFilters: none, MaxConditions: none, MaxTests: none, MaxWaits: none,
	}}
}
