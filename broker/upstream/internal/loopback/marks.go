package loopback

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

const (
	// markRepeat is how soon a mark is sent again, since a full queue drops marks too.
	markRepeat = time.Second
	// maxMarks is how many may be awaited before the connection is given up.
	maxMarks = 1 << 16
)

var errMarkLost = errors.New("a loop-back message did not come back; " +
	"the broker must let the waiter read and write everything under its prefix")

// marks are the loop-back messages that a connection awaits, oldest first. One
// comes back after all that the broker had queued when it was asked for, and so
// it also answers for every earlier one on its topic.
type marks struct {
	unsent, added queue.Signal

	mu      sync.Mutex
	awaited []*mark
	last    uint64

	heard uint64 // the serial of the latest that came back; only the handler touches it
}

type mark struct {
	topic  string
	number uint64
	then   func()
	back   chan struct{}
}

func (c *Conn) markTopic() string { return c.Loop + "/" + MarkLevel }

// Mark has the handler's goroutine call then, after all that the broker has queued
// for this connection. It never blocks. If no mark comes back, the connection ends.
func (c *Conn) Mark(then func()) { c.markOn(c.markTopic(), then) }

func (c *Conn) markOn(topic string, then func()) *mark {
	ms := &c.marks
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if len(ms.awaited) >= maxMarks {
		c.Fail(errMarkLost)
	}
	ms.last++
	m := &mark{topic: topic, number: ms.last, then: then, back: make(chan struct{})}
	ms.awaited = append(ms.awaited, m)
	ms.unsent.Raise()
	ms.added.Raise()
	return m
}

// RoundTrip sends a mark, and waits for it.
func (c *Conn) RoundTrip() error { return c.RoundTripOn(c.markTopic()) }

// RoundTripOn is RoundTrip on a topic of the caller's, which ends in [MarkLevel].
func (c *Conn) RoundTripOn(topic string) error {
	return c.Until(c.markOn(topic, func() {}).back, errMarkLost)
}

// sendMarks publishes the newest number on each topic that is awaited. Those on the
// connection's own topic also have a serial, so that one which is dropped is missed.
func (c *Conn) sendMarks() {
	var serial uint64
	repeat := time.AfterFunc(markRepeat, c.marks.unsent.Raise)
	defer repeat.Stop()
	for c.marks.unsent.Await(c.Context()) {
		topics, number := c.marks.newest()
		for _, topic := range topics {
			if topic == c.markTopic() {
				serial++
			}
			c.Publish(topic, c.QoS, false, fmt.Appendf(nil, "%s %d %d", c.Loop, number, serial))
			repeat.Reset(markRepeat)
		}
	}
}

func (ms *marks) newest() (topics []string, number uint64) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.awaited {
		if !slices.Contains(topics, m.topic) {
			topics = append(topics, m.topic)
		}
	}
	return topics, ms.last
}

// superviseMarks ends the connection if one stays out for too long.
func (c *Conn) superviseMarks() {
	for c.marks.added.Await(c.Context()) {
		for m := c.marks.oldest(); m != nil; m = c.marks.oldest() {
			if c.Until(m.back, errMarkLost) != nil {
				return
			}
		}
	}
}

func (ms *marks) oldest() *mark {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if len(ms.awaited) == 0 {
		return nil
	}
	return ms.awaited[0]
}

// readMark returns zeros for anything but a mark of this connection.
func (c *Conn) readMark(m mqttconn.Message) (number, serial uint64) {
	if !IsMark(m.Topic) {
		return 0, 0
	}
	if digits, ours := strings.CutPrefix(string(m.Payload), c.Loop+" "); ours {
		_, _ = fmt.Sscan(digits, &number, &serial)
	}
	return number, serial
}

// FollowsLostMark takes every message, and reports whether it is a mark whose predecessor never came.
func (c *Conn) FollowsLostMark(m mqttconn.Message) bool {
	_, serial := c.readMark(m)
	if serial <= c.marks.heard || m.Topic != c.markTopic() {
		return false
	}
	lost := serial > c.marks.heard+1
	c.marks.heard = serial
	return lost
}

// NoteMark takes any message, and answers those who await it if it is a mark.
func (c *Conn) NoteMark(m mqttconn.Message) {
	number, _ := c.readMark(m)
	if number == 0 {
		return
	}
	for _, answered := range c.marks.remove(m.Topic, number) {
		close(answered.back)
		answered.then()
	}
}

func (ms *marks) remove(topic string, upTo uint64) (removed []*mark) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.awaited = slices.DeleteFunc(ms.awaited, func(m *mark) bool {
		answered := m.topic == topic && m.number <= upTo
		if answered {
			removed = append(removed, m)
		}
		return answered
	})
	return removed
}
