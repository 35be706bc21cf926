package cluster

// This file stands by until the lease is free, takes it, and writes under it.

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/attesa-mqtt/attesa/internal/store"
)

const (
	// looksPerLease is how often a standby looks at the stream, and renewalsPerLease how often an idle holder writes.
	looksPerLease    = 16
	renewalsPerLease = 4
	// giveUpAfter is how long beyond its lease a holder tries one write. It outlasts an election.
	giveUpAfter = 30 * time.Second
)

// A lostError is why a waiter has the lease no more. To the store's users it is [store.ErrClosed].
type lostError string

func (e lostError) Error() string { return string(e) }
func (lostError) Unwrap() error   { return store.ErrClosed }

// ErrTaken is why a journal ends when another waiter has written to its stream.
const ErrTaken lostError = "another waiter has taken the lease"

const errUnwritable lostError = "JetStream has stored nothing for too long"

// A lease is the right to append to the stream of records. One goroutine uses it.
type lease struct {
	*Cluster
	stream jetstream.Stream
	holder string
	last   uint64 // the stream's last message, as far as this waiter knows
}

// takeLease returns once this waiter's first message is the stream's last. It fails only when ctx ends.
func (c *Cluster) takeLease(ctx context.Context) (*lease, error) {
	for {
		stream, err := c.openStream(ctx, jetstream.StreamConfig{
			Name:        c.streamName("records"),
			Description: "Attesa's durable waits, holds and jobs, and the lease of the waiter that serves",
			Subjects:    []string{c.subject("records")},
		}, false)
		if err != nil {
			return nil, err
		}
		l := &lease{Cluster: c, stream: stream, holder: rand.Text()}
		if l.awaitFree(ctx) && l.append(ctx, label{}, nil) == nil {
			return l, nil
		}
	}
}

// awaitFree stands by until the stream has stood still for a lease, or its holder has
// let go. Time in which this waiter could not look does not count, since the holder
// may have been unable to write. It reports false if ctx has ended, or the stream is gone.
func (l *lease) awaitFree(ctx context.Context) bool {
	var (
		stillSince time.Time
		examined   uint64
		announced  bool
	)
	for {
		var info *jetstream.StreamInfo
		err := l.retry(ctx, "say who has the lease", func(ctx context.Context) (err error) {
			info, err = l.stream.Info(ctx)
			if errors.Is(err, jetstream.ErrStreamNotFound) {
				return nil
			}
			if err != nil || info.Cluster != nil && info.Cluster.Leader == "" {
				stillSince = time.Time{}
			}
			return err
		})
		if err != nil || info == nil {
			return false
		}
		switch last := info.State.LastSeq; {
		case last != l.last || stillSince.IsZero():
			if l.last != 0 && last != l.last && !announced {
				announced = true
				l.log.Info("another waiter has the lease; this one stands by")
			}
			l.last, stillSince = last, time.Now()
		case last == 0 || time.Since(stillSince) >= l.config.Lease:
			return true
		case examined != last:
			examined = last
			if _, newest, err := l.newest(ctx); err == nil && newest.Released {
				return true
			}
		}
		pause(ctx, l.config.Lease/looksPerLease)
	}
}

// newest asks the stream's leader for its last message.
func (l *lease) newest(ctx context.Context) (seq uint64, _ label, _ error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	m, err := l.stream.GetLastMsgForSubject(ctx, l.subject("records"))
	if err != nil {
		return 0, label{}, err
	}
	return m.Sequence, labelOf(m.Header), nil
}

// append stores one message, once, or else the lease is lost.
func (l *lease) append(ctx context.Context, label label, data []byte) error {
	label.Holder = l.holder
	ctx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	defer time.AfterFunc(l.config.Lease+giveUpAfter, func() { lose(errUnwritable) }).Stop()
	err := l.retry(ctx, "store the waiter's records", func(ctx context.Context) error {
		m := &nats.Msg{Subject: l.subject("records"), Header: label.header(), Data: data}
		_, err := l.js.PublishMsg(ctx, m, jetstream.WithExpectLastSequence(l.last), jetstream.WithRetryAttempts(0))
		if !isOutOfTurn(err) {
			return err
		}
		seq, newest, failure := l.newest(ctx)
		switch {
		case failure != nil:
			return failure
		case seq <= l.last: // what is in the way has yet to be stored
			return err
		case newest.Holder != l.holder:
			lose(ErrTaken)
			return ErrTaken
		}
		return nil // an earlier attempt has succeeded after all
	})
	if err == nil {
		l.last++
	}
	return err
}

func isOutOfTurn(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// appendFrame stores a frame in as many messages as it takes.
func (l *lease) appendFrame(ctx context.Context, last label, frame []byte) error {
	const (
		largest     = 512 << 10
		headersRoom = 1 << 10
	)
	size := int(min(largest, max(headersRoom, l.conn.MaxPayload()-headersRoom)))
	for ; len(frame) > size; frame = frame[size:] {
		if err := l.append(ctx, label{More: true}, frame[:size]); err != nil {
			return err
		}
	}
	return l.append(ctx, last, frame)
}

// load reads the stream up to this holder's first message, and returns that one's time too.
func (c *Cluster) load(ctx context.Context, stream jetstream.Stream, claim uint64) (l loading, at time.Time, err error) {
	stopped := c.follow(ctx, stream, 1, func(e entry) bool {
		at = e.time
		err = l.take(e)
		return err == nil && e.seq < claim
	})
	if stopped != nil {
		return l, at, stopped
	}
	if err == nil {
		err = l.check()
	}
	if err != nil {
		err = fmt.Errorf("the stream %s: %w", c.streamName("records"), err)
	}
	return l, at, err
}
