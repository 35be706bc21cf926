package cluster

// This file reads the stream of messages, and sends marks through it.

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

// markInterval is how often a mark is sent unasked. NATS drops what is published
// while the stream has no leader, and only a missing mark shows that.
const markInterval = 500 * time.Millisecond

// A Reader is given the stream's messages, by one goroutine.
type Reader interface {
	// Offer is called within [Journal.Together]. at is when the message came, on the service's clock.
	Offer(topic string, payload []byte, at time.Duration)
	// CaughtUp says that all from before the takeover has been offered.
	CaughtUp()
	// Missed says that messages may be missing, and what shows it.
	Missed(sign string)
}

// Messages are the stream of messages, for one time that the lease is held. They are safe for concurrent use.
type Messages struct {
	*Cluster
	journal *Journal
	holder  string
	asked   queue.Signal
	heardAt atomic.Pointer[time.Time]

	mu      sync.Mutex
	sent    uint64 // the number of the last mark
	awaited []awaitedMark
}

type awaitedMark struct {
	number uint64
	then   func()
}

// Messages returns those of the journal's prefix, which have yet to be read.
func (j *Journal) Messages() *Messages {
	m := &Messages{Cluster: j.lease.Cluster, journal: j, holder: j.lease.holder, asked: queue.NewSignal()}
	m.heardAt.Store(new(time.Now()))
	return m
}

// Mark has the reader's goroutine call then, after all that the stream has been given so far. It never blocks.
func (m *Messages) Mark(then func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.awaited = append(m.awaited, awaitedMark{m.sent + 1, then})
	m.asked.Raise()
}

// Lag returns how long ago a mark last came back, or a message from before the takeover.
func (m *Messages) Lag() time.Duration { return time.Since(*m.heardAt.Load()) }

// Read has the stream catch trees, up to maxBytes, and gives r all that follows the
// journal's place. It returns when ctx ends.
func (m *Messages) Read(ctx context.Context, trees Trees, maxBytes int64, r Reader) {
	stream, err := m.openStream(ctx, jetstream.StreamConfig{
		Name:        m.streamName("messages"),
		Description: "The messages that Attesa's waiter has yet to act on",
		Subjects:    append(trees.subjects(), m.subject("marks")),
		MaxBytes:    maxBytes,

		SubjectTransform: &jetstream.SubjectTransformConfig{Source: ">", Destination: m.storedUnder() + ">"},
	}, true)
	if err != nil {
		return
	}
	place, takeover, err := m.findPlace(ctx)
	if err != nil {
		return
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { m.sendMarks(ctx) })
	workers.Go(func() { m.keepTrimmed(ctx, stream, m.journal.storedPlace.Load) })

	reading := reading{Messages: m, Reader: r, place: place, takeover: takeover}
	_ = m.follow(ctx, stream, place+1, reading.take) // it fails only when ctx ends
}

// storedUnder goes in front of each stored message's subject. Under its own, NATS would give
// it once more to the other nodes' subscribers of "#" whenever the waiter reads it.
func (m *Messages) storedUnder() string { return m.subject("messages") + "." }

// findPlace returns the last message that has been acted on, and a mark that follows the outage's.
func (m *Messages) findPlace(ctx context.Context) (place, takeover uint64, _ error) {
	err := m.retry(ctx, "store a mark among the messages", func(ctx context.Context) error {
		ack, err := m.js.Publish(ctx, m.subject("marks"), nil, jetstream.WithRetryAttempts(0))
		if err == nil {
			takeover = ack.Sequence
		}
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	m.journal.Together(func() {
		place = m.journal.swapPlace(0)
		if place == 0 || place >= takeover { // the records are new, or the stream is
			place = takeover - 1
		}
		m.journal.swapPlace(place)
	})
	return place, takeover, nil
}

func (m *Messages) sendMarks(ctx context.Context) {
	tick := time.NewTicker(markInterval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-m.asked:
		case <-ctx.Done():
			return
		}
		m.mu.Lock()
		m.sent++
		mark := m.holder + " " + strconv.FormatUint(m.sent, 10)
		m.mu.Unlock()
		_ = m.conn.Publish(m.subject("marks"), []byte(mark)) // the next one shows that it is missing
	}
}

// takeAwaited returns those that a mark answers.
func (m *Messages) takeAwaited(number uint64) (answered []awaitedMark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := 0
	for n < len(m.awaited) && m.awaited[n].number <= number {
		n++
	}
	answered, m.awaited = m.awaited[:n:n], m.awaited[n:]
	return answered
}

// A reading is the state of the reader's goroutine.
type reading struct {
	*Messages
	Reader
	place    uint64
	takeover uint64 // 0 once it has been reached
	heard    uint64 // the number of the last mark
}

func (r *reading) take(e entry) bool {
	if e.seq != r.place+1 {
		r.Missed("the stream of messages was full, or was purged")
	}
	r.place = e.seq
	subject := strings.TrimPrefix(e.subject, r.storedUnder())
	isMark := subject == r.subject("marks")
	r.journal.Together(func() {
		if !isMark {
			r.Offer(topicOf(subject), e.data, e.time.Sub(r.journal.nats))
		}
		r.journal.swapPlace(e.seq)
	})
	if r.takeover != 0 && !isMark {
		r.stats.Replayed.Add(1)
		r.heardAt.Store(new(time.Now()))
	}
	if r.takeover != 0 && e.seq >= r.takeover {
		r.takeover = 0
		r.CaughtUp()
	}
	if isMark {
		r.hearMark(string(e.data))
	}
	if r.journal.Behind() {
		_ = r.journal.Next().Wait() // a failure ends the reading too
	}
	return true
}

func (r *reading) hearMark(mark string) {
	digits, ours := strings.CutPrefix(mark, r.holder+" ")
	number, err := strconv.ParseUint(digits, 10, 64)
	if !ours || err != nil || number <= r.heard {
		return
	}
	if number != r.heard+1 {
		r.Missed("a mark did not reach the stream of messages, as when that has no leader")
	}
	r.heard = number
	r.heardAt.Store(new(time.Now()))
	for _, awaited := range r.takeAwaited(number) {
		awaited.then()
	}
}
