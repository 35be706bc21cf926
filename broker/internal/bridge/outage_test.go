package bridge_test

// This file is what a link that fails does to messages and to waits.

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/bridge"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

const (
	idle     = `"message_class":"power","where":{".":{"lt":5}},"for":"300ms"`
	deafness = `a clock ran out while the bridge "up" could not hear`
)

func TestAClockRunsOutOnlyOnceTheFarBrokerHasAnswered(t *testing.T) {
	eachFar(t, func(_ *testing.T, s *site) {
		s.start("receive: [power]")
		waiting, here, there := s.wait(idle), s.here("power"), s.there()
		s.link.Hold()
		here.Publish("power", "2")
		there.Publish("power", "1800")
		s.wait(`"message_class":"local","silent":"600ms"`).Expect("matched")
		waiting.ExpectNothing()
		s.link.Resume()
		there.Publish("power", "3")
		waiting.Expect("matched", "3")
	})
}

func TestAClockThatRunsOutInAnOutageInterruptsOrStartsAgain(t *testing.T) {
	s := newSite(t, "")
	s.keepData()
	s.start("receive: [power]")
	s.down()
	ordinary, durable := s.wait(idle), s.durable(idle)
	silence := s.wait(`"message_class":"power.meter","silent":"50ms"`)
	s.here().Publish("power", "2")
	silence.expectInterrupted(deafness)
	ordinary.expectInterrupted(deafness)
	durable.ExpectNothing()
	s.up()
	equal(t, "gap", durable.Expect("matched", "2").Gap, true)
}

func TestALostFarSessionIsSaid(t *testing.T) {
	const wait = `"message_class":"a"`
	eachFar(t, func(t *testing.T, s *site) {
		s.keepData()
		s.start("client_id: up, receive: [a]")
		// In the second round a new session is there, as after a CONNECT whose answer was lost.
		for round, begunAgain := range []bool{false, true} {
			ordinary, unconcerned := s.wait(wait), s.wait(`"message_class":"b"`)
			s.durable(wait)
			s.down()
			mqtt.Dial(t, s.far, mqtt.Options{ClientID: "up"}).Disconnect()
			if begunAgain {
				mqtt.Dial(t, s.far, mqtt.Options{ClientID: "up", Persistent: true}).Disconnect()
			}
			s.up()
			ordinary.expectInterrupted(`the bridge "up" may have missed messages: the far broker lost its session`)
			unconcerned.ExpectNothing()
			equal(t, "sessions lost", s.state().SessionsLost, int64(round+1))
		}
		durable := s.here("attesa/reply/d")
		s.there().Publish("a", "x")
		equal(t, "gap", durable.Expect("matched", "x").Gap, true)
	})
}

func TestWhatMosquittoDropsFromItsQueueIsSaidWithTheNextMessage(t *testing.T) {
	s := newSite(t, "max_queued_messages 100")
	s.start("receive: [a]")
	waiting, there := s.wait(`"message_class":"a.last"`), s.there()
	s.down()
	for range 149 {
		there.Publish("a/filler", "")
	}
	there.Publish("a/last", "lost")
	s.up()
	there.Publish("a/last", "too late")
	waiting.expectInterrupted(`the bridge "up" may have missed messages: the far broker dropped some from its queue`)
	equal(t, "dropped", s.state().Dropped, 50)
}

func TestARefusedSubscriptionIsSaid(t *testing.T) {
	t.Parallel()
	far := testbed.Start(t, "users: [{name: site, password_hash: '"+testbed.Hash("pw")+"', receive: [a]}]")
	s := siteAt(t, far.Address)
	s.launchCutOff("receive: [a, b], username: site, password_file: " + testbed.File(t, "password", "pw"))
	waiting := s.wait(`"message_class":"b"`)
	s.up()
	waiting.expectInterrupted(`the bridge "up" may have missed messages: the far broker refused its subscription`)
	equal(t, "refused", strings.Join(s.state().RefusedSubscriptions, " "), "b/#")
	s.wait(`"message_class":"b","silent":"20ms"`).expectInterrupted(deafness)
	s.wait(`"message_class":"a","silent":"20ms"`).Expect("matched")
}

func TestQoS0IntoADeadLinkIsNotCountedAsSentAndMinQoSKeepsIt(t *testing.T) {
	t.Parallel()
	for minQoS, dropped := range []int64{1, 0} {
		t.Run(strconv.Itoa(minQoS), func(t *testing.T) {
			s := newSite(t, "")
			s.start("send: [a], min_qos: " + strconv.Itoa(minQoS))
			there := s.there("a")
			s.link.Hold()
			s.here().PublishMessage(mqtt.Message{Topic: "a", Payload: "x"})
			equal(t, "QoS", there.expect("a", "x").QoS, byte(minQoS))
			s.link.Down()
			s.link.Resume()
			s.awaitConnected(false)
			state := s.state()
			equal(t, "sent, dropped and queued", [3]int64{state.Sent, state.Dropped, int64(state.Queued)},
				[3]int64{0, dropped, 1 - dropped})
		})
	}
}

func TestALinkThatCannotCarryAMessageCostsNone(t *testing.T) {
	s := newSite(t, "")
	there := s.there("a")
	s.start("send: [a]")
	s.link.Throttle(20_000)
	for i := range 5 {
		s.here().Publish("a", strconv.Itoa(i)+strings.Repeat(" ", 40_000))
	}
	for tick := time.Tick(100 * time.Millisecond); s.state().Refused == 0; <-tick {
		s.link.Down()
		s.link.Up()
	}
	s.link.Throttle(0)
	for i := range 5 {
		equal(t, "the message", strings.TrimSpace(there.Next().Payload), strconv.Itoa(i))
	}
	s.await("nothing is left or lost", func(b wire.Bridge) bool { return b.Queued == 0 && b.Dropped == 0 })
}

// A failingDisk is a broker here that cannot store the first message.
type failingDisk struct {
	limits *limits.Limits
	came   chan string
	count  atomic.Int64
	bridge.Queue
}

func (d *failingDisk) Connect() bridge.Queue         { return d }
func (d *failingDisk) Limits() *limits.Limits        { return d.limits }
func (*failingDisk) FarSession() *saved.FarSession   { return nil }
func (*failingDisk) SetFarSession(*saved.FarSession) {}
func (*failingDisk) Arrivals() []byte                { return nil }
func (*failingDisk) ForgetArrivals()                 {}
func (*failingDisk) Hearing([]class.Filter)          {}
func (*failingDisk) Deaf()                           {}
func (*failingDisk) Missed([]class.Filter, string)   {}
func (*failingDisk) Close()                          {}

func (*failingDisk) Next(ctx context.Context) (bridge.Queued, error) {
	<-ctx.Done()
	return bridge.Queued{}, ctx.Err()
}

func (d *failingDisk) Publish(m bridge.Message, _ bridge.Kind) func() error {
	d.came <- string(m.Payload)
	if d.count.Add(1) > 1 {
		return nil
	}
	return func() error { return errors.New("the disk is full") }
}

func TestAMessageIsAcknowledgedOnlyOnceItIsStored(t *testing.T) {
	s, log := newSite(t, ""), &testbed.Log{}
	cfg := testbed.Config(t, "bridges: [{name: up, url: tcp://"+s.far+", receive: [a]}]")
	disk := &failingDisk{limits: &cfg.Limits, came: make(chan string, 10)}
	b := bridge.New(cfg.Bridges[0], cfg.Waiter.Prefix, disk, slog.New(slog.NewTextHandler(log, nil)))
	b.Start()
	defer b.Stop()
	log.Await(t, "a bridge is connected")
	s.there().Publish("a", "x")
	log.Await(t, "the disk is full")
	s.there().Publish("a", "end")
	equal(t, "what came", <-disk.came+<-disk.came+<-disk.came, "xxend")
}
