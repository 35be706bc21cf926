package waiting

// This file is the plain messages that wait and publish send.

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// publicationFlags are --publish, and the flags that go with it.
type publicationFlags struct {
	topics, payloads, payloadFiles []string
	retain                         bool
	expires                        expiry
}

func (f *publicationFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.topics, "publish", nil, "publish on `TOPIC`, in one step with the arming; may be repeated")
	flags.StringArrayVar(&f.payloads, "payload", nil, "the `TEXT` to publish: one for all, or one for each --publish")
	flags.StringArrayVar(&f.payloadFiles, "payload-file", nil, "publish the bytes of `FILE`; - is standard input")
	flags.BoolVar(&f.retain, "retain", false, "publish it as a retained message")
	flags.Var(&f.expires, "expires", "give it to no device after this long, or never; the default is --timeout")
}

func (f *publicationFlags) check() error {
	payloads := len(f.payloads) + len(f.payloadFiles)
	switch {
	case f.topics == nil && f.retain:
		return exit.UsageError("--retain goes with --publish; to count a stored message, use --retained")
	case f.topics == nil && f.expires != 0:
		return exit.UsageError("--expires goes with --publish; to end the wait, use --timeout")
	case f.topics == nil && payloads == 0:
		return nil
	case f.topics == nil || (f.payloads == nil) == (f.payloadFiles == nil):
		return exit.UsageError("--publish goes with one of --payload and --payload-file, " +
			"as in: --publish cmnd/pump/POWER --payload ON")
	case payloads != 1 && payloads != len(f.topics):
		return exit.UsageError("there are %d payloads for %d of --publish; give one for all, or one for each",
			payloads, len(f.topics))
	}
	for _, topic := range f.topics {
		if _, err := class.FromTopic(topic); err != nil {
			return exit.UsageError("--publish: %w", err)
		}
	}
	return nil
}

// read returns the messages of flags that have passed check.
func (f *publicationFlags) read(cmd *cobra.Command) (messages []client.Publication, err error) {
	var payloads [][]byte
	for _, text := range f.payloads {
		payloads = append(payloads, []byte(text))
	}
	files := map[string][]byte{} // standard input can be read only once
	for _, path := range f.payloadFiles {
		if _, known := files[path]; !known {
			files[path], err = input.Read(cmd, "--payload-file", path)
		}
		if err != nil {
			return nil, err
		}
		payloads = append(payloads, files[path])
	}
	for i, topic := range f.topics {
		messages = append(messages, client.Publication{
			Topic:   topic,
			Payload: payloads[i%len(payloads)],
			Retain:  f.retain,
			Expires: time.Duration(f.expires),
		})
	}
	return messages, nil
}

// An expiry is the value of --expires.
type expiry time.Duration

func (e *expiry) Set(text string) error {
	if text == "never" {
		*e = expiry(client.Never)
		return nil
	}
	return (*input.Duration)(e).Set(text)
}

func (e *expiry) String() string {
	if *e == expiry(client.Never) {
		return "never"
	}
	return (*input.Duration)(e).String()
}

func (*expiry) Type() string { return "DURATION" }

// inheritedFences returns those of the lock and work commands that this one runs inside.
func inheritedFences() (fences []uint64, _ error) {
	list := strings.TrimSpace(os.Getenv("ATTESA_FENCE"))
	if list == "" {
		return nil, nil
	}
	for text := range strings.SplitSeq(list, ",") {
		fence, ok := wire.ParseFence(strings.TrimSpace(text))
		if !ok {
			return nil, exit.UsageError("ATTESA_FENCE is %.80q; it must be the fences of holds, with commas between",
				list)
		}
		fences = append(fences, uint64(fence))
	}
	return fences, nil
}

// needsWaiter reports whether only the waiter can keep what is promised of p.
func needsWaiter(p client.Publication, holding []uint64) bool {
	return p.Expires > 0 || len(holding) > 0
}

// publishAlone publishes a message that is no part of a wait, through the waiter if it must.
func publishAlone(ctx context.Context, c *client.Client, p client.Publication, holding []uint64) error {
	if needsWaiter(p, holding) {
		return c.PublishPlain(ctx, p, holding...)
	}
	return c.PublishRaw(ctx, p.Topic, p.Payload, p.Retain)
}
