package waiter

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// An idRecorder is a broker that notes whose each reply is.
type idRecorder chan string

func (ids idRecorder) Send(_ link.Address, r *wire.Reply, _ *link.Receipt) link.SendResult {
	ids <- r.ID
	return link.Queued
}

func (idRecorder) CannotStore([]class.Class) error    { return nil }
func (idRecorder) Publish([]link.Copy, *link.Receipt) {}
func (idRecorder) Flush()                             {}

func TestAProcessThatStoodStillReadsBeforeItCallsASilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids := make(idRecorder, 2)
		settings := &Settings{
			Prefix: wire.DefaultPrefix,
			Limits: limits.Default(),
			Access: access.NewPolicy(wire.DefaultPrefix, nil),
		}
		w := New(settings, ids, nil, &stats.Stats{}, slog.New(slog.DiscardHandler))
		defer w.Close()
		var stalled atomic.Int64
		running := w.now
		w.now = func() time.Duration { return running() + time.Duration(stalled.Load()) }
		for _, name := range []string{"alive", "dead"} {
			request := `{"id":"` + name + `","message_class":"` + name + `","silent":"1m","reply_to":"attesa/reply/a"}`
			w.Handle(w.NewClient("", ""), link.Request{Op: wire.OpWait, Payload: []byte(request)})
		}
		stalled.Store(int64(time.Hour))
		alive, _ := class.Parse("alive")
		w.Offer(wire.Message{Classes: []class.Class{alive}, Plain: true})
		if len(ids) > 0 {
			t.Fatalf("%s ended before the broker could read", <-ids)
		}
		if id := <-ids; id != "dead" {
			t.Errorf("%s ended first", id)
		}
	})
}
