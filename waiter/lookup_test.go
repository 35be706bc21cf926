package waiter

import (
	"log/slog"
	"slices"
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

// A slowBroker finds retained messages, and catches up, when the test says so.
type slowBroker struct {
	link.EmbeddedSender // which no test here uses

	idRecorder
	*testing.T
	waiter   *Waiter
	replies  []string
	found    chan []wire.Message
	catchUps chan func()
}

func withSlowBroker(t *testing.T, test func(*slowBroker)) {
	synctest.Test(t, func(t *testing.T) {
		b := &slowBroker{T: t, found: make(chan []wire.Message), catchUps: make(chan func(), 1)}
		policy := access.NewPolicy(wire.DefaultPrefix, nil)
		settings := &Settings{Prefix: wire.DefaultPrefix, Limits: limits.Default(), Access: policy}
		b.waiter = New(settings, b, nil, &stats.Stats{}, slog.New(slog.DiscardHandler))
		defer b.waiter.Close()
		test(b)
	})
}

func (b *slowBroker) Send(_ link.Address, r *wire.Reply, _ *link.Receipt) link.SendResult {
	text := r.ID + " " + string(r.Status)
	if r.Match != nil && r.Match.Retained {
		text += " retained"
	}
	b.replies = append(b.replies, text)
	return link.Queued
}

func (*slowBroker) Audience(_, _ string) link.Presence { return link.Connected }

func (b *slowBroker) CatchUp(done func()) { b.catchUps <- done }

func (b *slowBroker) Retained(_ []wire.Condition, use func(link.Retained)) {
	use(link.Retained{Find: func() ([]wire.Message, *wire.Error) { return <-b.found, nil }})
}

func (b *slowBroker) arm(fields string) {
	request := `{"reply_to":"attesa/reply/a",` + fields + `}`
	b.waiter.Handle(b.waiter.NewClient("", ""), link.Request{Op: wire.OpWait, Payload: []byte(request)})
}

func (b *slowBroker) expect(want ...string) {
	b.Helper()
	synctest.Wait()
	if !slices.Equal(b.replies, want) {
		b.Errorf("got %q, want %q", b.replies, want)
	}
	b.replies = nil
}

func doorMessage() wire.Message {
	door, _ := class.Parse("door")
	return wire.Message{Classes: []class.Class{door}, Plain: true}
}

func TestALookupHoldsUpOnlyItsOwnWaitWhichMissesNothing(t *testing.T) {
	withSlowBroker(t, func(b *slowBroker) {
		b.arm(`"id":"seeker","message_class":"door","retained":true,"follow":true`)
		b.arm(`"id":"other","message_class":"door"`)
		b.waiter.Offer(doorMessage())
		b.expect("other matched")
		b.found <- []wire.Message{doorMessage()}
		b.expect("seeker matched retained", "seeker matched")
	})
}

func TestAWaitThatEndsDuringItsLookupGetsNothingOfIt(t *testing.T) {
	withSlowBroker(t, func(b *slowBroker) {
		b.arm(`"id":"seeker","message_class":"door","retained":true`)
		b.waiter.Suspend()
		b.expect("seeker interrupted")
		b.found <- []wire.Message{doorMessage()}
		b.expect()
	})
}

func TestAClockThatRunsOutAtTheDeadlineIsMetOnceTheBrokerHasCaughtUp(t *testing.T) {
	withSlowBroker(t, func(b *slowBroker) {
		b.arm(`"id":"quiet","message_class":"door","silent":5,"timeout":5`)
		caughtUp := <-b.catchUps
		time.Sleep(time.Millisecond)
		b.expect()
		caughtUp()
		b.expect("quiet matched")
	})
}

func TestAWaitTimesOutThoughTheBrokerNeverCatchesUp(t *testing.T) {
	withSlowBroker(t, func(b *slowBroker) {
		b.arm(`"id":"quiet","message_class":"door","silent":1,"timeout":5`)
		time.Sleep(6 * time.Second)
		b.expect("quiet timeout")
	})
}

func TestAMessageThatWasReadLateStopsAClockThoughItQueuedBehindALookup(t *testing.T) {
	withSlowBroker(t, func(b *slowBroker) {
		b.arm(`"id":"seeker","any_of":[{"message_class":"door","silent":5},{"message_class":"x","retained":true}]`)
		b.arm(`"id":"other","message_class":"y","silent":6`)
		caughtUp := <-b.catchUps
		b.waiter.Offer(doorMessage()) // which may have reached its socket seconds ago
		caughtUp()
		b.found <- nil
		b.expect("other matched")
	})
}
