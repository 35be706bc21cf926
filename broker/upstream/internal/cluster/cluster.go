// Package cluster keeps a waiter's records and messages in two streams of NATS JetStream.
// Replicating them, and choosing their leaders, is left to NATS.
//
// The stream of records is also the lease. Each write names the sequence number that
// it must follow, so the first write of another waiter makes every later one of this
// waiter fail. A standby makes that write once the stream has stood still for a lease.
// Time thus decides only when a takeover happens, and nothing that is safe depends on it.
//
// The stream of messages catches the trees of upstream.subscribe, whether or not a
// waiter runs. Each write of records says how far that has been read.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// attemptTimeout is how long JetStream has to answer, before it is asked again.
	attemptTimeout = 2 * time.Second
	retryPause     = 100 * time.Millisecond
	// pingInterval finds a node that has stopped without closing its connections, in three of these.
	pingInterval = time.Second
)

// A Cluster is the connection to NATS. It is safe for concurrent use.
type Cluster struct {
	config *config.JetStream
	name   string // the prefix, as streams and subjects can spell it
	log    *slog.Logger
	stats  *stats.Cluster
	conn   *nats.Conn
	js     jetstream.JetStream
}

// Connect returns without waiting for a node, and keeps connecting until Close.
func Connect(cfg *config.JetStream, prefix wire.Prefix, log *slog.Logger, counters *stats.Cluster) (*Cluster, error) {
	c := &Cluster{config: cfg, name: escape(string(prefix)), log: log, stats: counters}
	report := func(_ *nats.Conn, err error) {
		if err != nil {
			log.Warn("a fault on the connection to upstream.jetstream; still trying", "reason", err)
		}
	}
	options := []nats.Option{
		nats.Name("attesa waiter " + string(prefix)),
		nats.UserInfo(cfg.Username, cfg.Password),
		nats.CustomInboxPrefix(c.subject("inbox")),
		nats.DontRandomize(),
		nats.IgnoreDiscoveredServers(),
		nats.RetryOnFailedConnect(true),
		nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(retryPause),
		nats.ReconnectBufSize(-1),
		nats.Timeout(attemptTimeout),
		nats.FlusherTimeout(attemptTimeout),
		nats.ReconnectOnFlusherError(),
		nats.PingInterval(pingInterval),
		nats.DisconnectErrHandler(report),
		nats.ErrorHandler(func(c *nats.Conn, _ *nats.Subscription, err error) { report(c, err) }),
		nats.NoCallbacksAfterClientClose(),
	}
	if cfg.TLS != nil {
		options = append(options, nats.Secure(cfg.TLS))
	}
	if cfg.Credentials != nil {
		options = append(options, nats.UserCredentialBytes(cfg.Credentials))
	}
	conn, err := nats.Connect(strings.Join(cfg.URLs, ","), options...)
	if err != nil {
		return nil, fmt.Errorf("upstream.jetstream: %w", err)
	}
	c.conn = conn
	c.js, _ = jetstream.New(conn) // which only options can fail
	return c, nil
}

// Close ends the connection.
func (c *Cluster) Close() { c.conn.Close() }

// streamName and subject name what belongs to the prefix. No MQTT topic becomes a
// subject that has a lone slash in a word, so no device can write to one. And the "$"
// hides it from the clients that subscribe to "#".
func (c *Cluster) streamName(kind string) string { return "ATTESA_" + c.name + "_" + kind }
func (c *Cluster) subject(kind string) string    { return "$ATTESA." + c.name + "." + kind + "/1" }

// retry calls attempt until it succeeds, or ctx ends. It logs each new reason for a failure.
func (c *Cluster) retry(ctx context.Context, what string, attempt func(context.Context) error) error {
	var reported []string
	for ctx.Err() == nil {
		limited, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(limited)
		cancel()
		if err == nil {
			return nil
		}
		if reason := c.explain(err); ctx.Err() == nil && !slices.Contains(reported, reason) {
			reported = append(reported[max(0, len(reported)-maxReasons):], reason)
			c.log.Warn("JetStream cannot "+what+"; still trying", "reason", reason)
		}
		pause(ctx, retryPause)
	}
	return context.Cause(ctx)
}

// maxReasons is how many of them one retry remembers having logged.
const maxReasons = 8

func (c *Cluster) explain(err error) string {
	if c.conn.IsConnected() {
		return err.Error()
	}
	if last := c.conn.LastError(); last != nil {
		return "no node of upstream.jetstream.url is connected: " + last.Error()
	}
	return "no node of upstream.jetstream.url is connected"
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// openStream returns a stream, which it creates if need be. With update, one that
// exists is given wanted's subjects, size and replicas.
func (c *Cluster) openStream(
	ctx context.Context, wanted jetstream.StreamConfig, update bool,
) (stream jetstream.Stream, _ error) {
	wanted.Storage, wanted.Replicas = jetstream.FileStorage, c.config.Replicas
	failure := c.retry(ctx, "open the stream "+wanted.Name, func(ctx context.Context) (err error) {
		stream, err = c.js.Stream(ctx, wanted.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = c.js.CreateStream(ctx, wanted)
		}
		if err != nil || !update {
			return err
		}
		has := stream.CachedInfo().Config
		if !slices.Equal(has.Subjects, wanted.Subjects) || has.MaxBytes != wanted.MaxBytes ||
			has.Replicas != wanted.Replicas {
			has.Subjects, has.MaxBytes, has.Replicas = wanted.Subjects, wanted.MaxBytes, wanted.Replicas
			stream, err = c.js.UpdateStream(ctx, has)
		}
		return err
	})
	return stream, failure
}

// trimInterval is how often a stream is rid of what nobody needs any more.
const trimInterval = 5 * time.Second

// keepTrimmed removes a stream's messages below needed, until ctx ends.
func (c *Cluster) keepTrimmed(ctx context.Context, stream jetstream.Stream, needed func() uint64) {
	for trimmed := uint64(1); pause(ctx, trimInterval); {
		first := needed()
		if first <= trimmed {
			continue
		}
		trimmed = first
		_ = c.retry(ctx, "trim a stream", func(ctx context.Context) error { // it fails only when ctx ends
			return stream.Purge(ctx, jetstream.WithPurgeSequence(first))
		})
	}
}
