package cluster

// This file reads a stream in order, through the loss of any node.

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// readAhead is how many messages may be on their way to a reader.
	readAhead = 256
	// leastBurst is how many bytes of them NATS may send at once, unless a message can be larger.
	// It hangs up on a client that is max_pending behind, by default 64 MiB.
	leastBurst = 16 << 20
	// consumerLifetime is how long NATS keeps a consumer that is not read from.
	consumerLifetime = 15 * time.Second
)

// An entry is a message of a stream.
type entry struct {
	seq     uint64
	time    time.Time // on the clock of the stream's leader
	subject string
	header  nats.Header
	data    []byte
}

var errSkipped = errors.New("a message was lost on its way from the stream")

// follow visits a stream's entries from a sequence number on, each once, until visit
// returns false or ctx ends. Something must be written to the stream every second:
// a silence is taken for the loss of the consumer.
func (c *Cluster) follow(ctx context.Context, stream jetstream.Stream, from uint64, visit func(entry) bool) error {
	for {
		var consumer jetstream.Consumer
		err := c.retry(ctx, "read a stream", func(ctx context.Context) (err error) {
			consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
				DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
				OptStartSeq:       from,
				AckPolicy:         jetstream.AckNonePolicy,
				InactiveThreshold: consumerLifetime,
				Replicas:          1,
				MemoryStorage:     true,
			})
			return err
		})
		if err != nil {
			return err
		}
		err = c.consume(ctx, consumer, func(e entry) bool {
			if e.seq < from { // a replica that lags starts at its own end
				return true
			}
			from = e.seq + 1
			return visit(e)
		})
		if err == nil {
			return nil
		}
		c.log.Debug("a stream is read anew", "from", from, "reason", err)
		pause(ctx, retryPause)
	}
}

// consume returns nil once visit has returned false.
func (c *Cluster) consume(ctx context.Context, consumer jetstream.Consumer, visit func(entry) bool) error {
	burst := int(max(leastBurst, 2*c.conn.MaxPayload()))
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(readAhead, burst))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for delivered := uint64(1); ; delivered++ {
		m, err := messages.Next(jetstream.NextMaxWait(attemptTimeout))
		if err != nil {
			return err
		}
		meta, err := m.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != delivered {
			return errSkipped
		}
		if !visit(entry{meta.Sequence.Stream, meta.Timestamp, m.Subject(), m.Headers(), m.Data()}) {
			return nil
		}
	}
}
