package broker

import (
	"bytes"
	"strconv"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// figuresInterval is how often the $SYS topics that have changed are published.
var figuresInterval = 10 * time.Second

// figures publishes the $SYS/broker topics, for as long as anyone subscribes under $SYS.
type figures struct {
	mu       sync.Mutex
	watchers int
	stopped  bool
	done     chan struct{} // closed to end the publisher; nil while there is none
	running  sync.WaitGroup
}

func (s *server) watchFigures(more bool) {
	f := &s.figures
	f.mu.Lock()
	defer f.mu.Unlock()
	if more {
		f.watchers++
	} else {
		f.watchers--
	}
	switch {
	case f.watchers > 0 && f.done == nil && !f.stopped:
		done := make(chan struct{})
		f.done = done
		f.running.Go(func() { s.publishFigures(done) })
	case f.watchers == 0 && f.done != nil:
		close(f.done)
		f.done = nil
	}
}

func (f *figures) stop() {
	f.mu.Lock()
	if f.done != nil {
		close(f.done)
	}
	f.done, f.stopped = nil, true
	f.mu.Unlock()
	f.running.Wait()
}

func (s *server) publishFigures(done <-chan struct{}) {
	tick := time.NewTicker(figuresInterval)
	defer tick.Stop()
	last := map[class.Class][]byte{}
	for {
		select {
		case <-done:
			return
		case <-tick.C:
		}
		for _, m := range s.readFigures() {
			if bytes.Equal(last[m.Class], m.Payload.Shared) {
				continue
			}
			last[m.Class] = m.Payload.Shared
			d := s.pool.Dispatch()
			s.queueCopies(&d, m)
			d.Commit(new(link.Receipt))
		}
		s.Flush()
	}
}

// readFigures returns the topics of this moment, under Mosquitto's names.
func (s *server) readFigures() (messages []*route.Message) {
	add := func(name, text string) {
		c, _ := class.FromTopic("$SYS/broker/" + name) // each is a topic
		messages = append(messages, &route.Message{Class: c, Payload: wire.Payload{Shared: []byte(text)}, Retain: true})
	}
	count := func(name string, n int64) { add(name, strconv.FormatInt(n, 10)) }
	stats, connected := s.Stats, int64(s.pool.Connected())
	var dropped int64
	for i := range stats.Drops {
		dropped += stats.Drops[i].Load()
	}
	add("version", "attesa version "+service.Version)
	add("uptime", strconv.Itoa(int(time.Since(s.started).Seconds()))+" seconds")
	count("clients/total", stats.Sessions.Load())
	count("clients/connected", connected)
	count("clients/active", connected)
	count("clients/disconnected", max(0, stats.Sessions.Load()-connected))
	count("clients/inactive", max(0, stats.Sessions.Load()-connected))
	for _, name := range []string{"messages/", "publish/messages/"} {
		count(name+"received", stats.PublishesIn.Load())
		count(name+"sent", stats.PublishesOut.Load())
	}
	count("publish/messages/dropped", dropped)
	count("bytes/received", stats.BytesIn.Load())
	count("bytes/sent", stats.BytesOut.Load())
	count("retained messages/count", stats.Retained.Load())
	count("subscriptions/count", stats.Subscriptions.Load())
	return messages
}
