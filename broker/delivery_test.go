package broker_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// publishNumbers sends 0 to n-1 on topic t at QoS 1, and returns when all are acknowledged.
func publishNumbers(c *mqtt.Client, n int) {
	const batch = 100
	for first := 0; first < n; first += batch {
		var packets []mqtt.Packet
		for i := first; i < min(first+batch, n); i++ {
			packets = append(packets, c.Packet(mqtt.Message{Topic: "t", Payload: strconv.Itoa(i), QoS: 1}))
		}
		c.Send(packets...)
		for range packets {
			c.Await(mqtt.Puback)
		}
	}
}

func expectNumbers(t *testing.T, c *mqtt.Client, n int) {
	t.Helper()
	for i := range n {
		expectEqual(t, "message", c.Next().Payload, strconv.Itoa(i))
	}
}

func TestReceiveMaximumIsAWindow(t *testing.T) {
	b := start(t, "")
	sub := b.dial(mqtt.Options{
		Version:    5,
		ManualAck:  true,
		Properties: mqtt.Properties{mqtt.ReceiveMaximum: mqtt.Uint16(20)},
	})
	sub.Subscribe("t", 1)
	publishNumbers(b.dial(mqtt.Options{}), 500)
	for i := range 500 {
		expectEqual(t, "unacknowledged", sub.Sync(), min(20, 500-i))
		m := sub.Next()
		expectEqual(t, "message", m.Payload, strconv.Itoa(i))
		sub.Ack(m)
	}
}

func TestAStalledReaderDelaysNobody(t *testing.T) {
	t.Parallel()
	b := start(t, "limits: {stall_timeout: 1h}")
	stalled := b.dial(mqtt.Options{})
	healthy := b.dial(mqtt.Options{})
	pub := b.dial(mqtt.Options{})
	stalled.Subscribe("t", 1)
	healthy.Subscribe("t", 1)
	large := strings.Repeat("x", 256<<10)
	for range 100 {
		pub.Publish("t", large)
		expectEqual(t, "size", len(healthy.Next().Payload), len(large))
	}
	b.ours.Stop()
}

func TestAStalledReaderIsDisconnectedCountedAndLogged(t *testing.T) {
	for name, stall := range map[string]func(pub *mqtt.Client){
		"it does not read": func(pub *mqtt.Client) {
			for range 40 {
				pub.Publish("t", strings.Repeat("x", 1<<20))
			}
		},
		"it does not acknowledge": func(pub *mqtt.Client) { publishNumbers(pub, 1100) },
	} {
		t.Run(name, func(t *testing.T) {
			s := startScene(t, "limits: {stall_timeout: 200ms}")
			stalled := s.Dial(mqtt.Options{ClientID: "stalled"})
			stalled.Subscribe("t", 1)
			stall(s.dial())
			s.Log.Await(t, "did not take its messages.*client=stalled")
			stalled.ExpectClosed()
			expectEqual(t, "drops", s.Waiter().Stats().Drops[stats.SlowReader].Load(), 1)
		})
	}
}

func TestALateReaderGetsEverything(t *testing.T) {
	b := start(t, "")
	sub := b.dial(mqtt.Options{})
	sub.Subscribe("t", 1)
	publishNumbers(b.dial(mqtt.Options{}), 20_000)
	expectNumbers(t, sub, 20_000)
}

func TestALateReaderGetsAllRepliesToOneMessage(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		in := s.inbox("a")
		in.waitMany(20_000, "job")
		s.dial().Publish("job", "x") // all are queued by its PUBACK, and none has been read
		for i := range 20_000 {
			expectEqual(t, "id", in.Expect("matched", "x").ID, strconv.Itoa(i))
		}
		in.ExpectNothing()
	})
}

func TestAQuickReconnectIsNotDeletedByItsPredecessor(t *testing.T) {
	b := start(t, "")
	var clients sync.WaitGroup
	for id := range 4 {
		clients.Go(func() {
			topic := strconv.Itoa(id)
			for round := 0; round < 1000 && !t.Failed(); round++ {
				c := b.dial(mqtt.Options{ClientID: topic})
				c.Subscribe(topic, 0)
				c.Publish(topic, "x")
				c.Next()
				c.Close()
			}
		})
	}
	clients.Wait()
}

func TestAQuickReconnectLetsItsPredecessorsBacklogCount(t *testing.T) {
	const total = 30_000
	s := startScene(t, "")
	sub := s.dial()
	sub.Subscribe("t", 0)
	o := mqtt.Options{ClientID: "logger", Will: &mqtt.Message{Topic: "t", Payload: "died"}}
	c := s.Dial(o)
	var backlog []mqtt.Packet
	for i := range total {
		backlog = append(backlog, c.Packet(mqtt.Message{Topic: "t", Payload: strconv.Itoa(i)}))
	}
	c.Send(append(backlog, mqtt.Packet{Type: mqtt.Disconnect})...)
	s.Dial(o)
	expectNumbers(t, sub, total)
	sub.ExpectNothing()
}

func TestAPredecessorThatNeverPausesIsTakenOverInTime(t *testing.T) {
	s := startScene(t, "limits: {connect_timeout: 4s}")
	o := mqtt.Options{ClientID: "chatty"}
	old := s.Dial(o)
	burst := slices.Repeat([]mqtt.Packet{old.Packet(mqtt.Message{Topic: "t", Payload: "x"})}, 10_000)
	old.Send(burst...)
	var chatter sync.WaitGroup
	chatter.Go(func() {
		for open := true; open; {
			open = old.TrySend(burst...) == nil
		}
	})
	s.Dial(o).Publish("t", "mine now")
	chatter.Wait()
}

func TestASessionThatKeepsReconnectingLosesNothing(t *testing.T) {
	const total = 30_000
	b := start(t, "")
	session := mqtt.Options{ClientID: "restless", Persistent: true}
	sub, pub := b.dial(session), b.dial(mqtt.Options{})
	sub.Subscribe("t", 1)
	var publisher sync.WaitGroup
	defer publisher.Wait()
	publisher.Go(func() { publishNumbers(pub, total) })
	for next := 0; next < total; {
		m := sub.Next()
		if n, _ := strconv.Atoi(m.Payload); n > next || n < next && !m.Dup {
			t.Fatalf("got %d (duplicate: %v), want %d", n, m.Dup, next)
		} else if n < next {
			continue
		}
		next++
		if next%150 == 0 {
			if next%300 == 0 {
				sub.Close() // and otherwise it is taken over
			}
			sub = b.dial(session)
		}
	}
}

func TestPacketIDsOfTheTwoDirectionsAreApart(t *testing.T) {
	b := start(t, "")
	session := mqtt.Options{Version: 5, ClientID: "c", Persistent: true, ManualAck: true}
	c := b.dial(session)
	c.Subscribe("t", 1) // with id 1
	publishNumbers(b.dial(mqtt.Options{}), 2)
	first, second := c.Next(), c.Next()
	expectEqual(t, "the id that SUBSCRIBE takes next", second.ID, 2)
	c.Subscribe("other", 1)
	c.PublishMessage(mqtt.Message{Topic: "elsewhere", QoS: 1, ID: first.ID})
	c.Disconnect()
	expectNumbers(t, b.dial(session), 2)
}

func TestAnOfflineQueueKeepsItsOrderAndTopics(t *testing.T) {
	b := start(t, "")
	session := mqtt.Options{
		Version:    5,
		ClientID:   "c",
		Persistent: true,
		Properties: mqtt.Properties{mqtt.TopicAliasMaximum: mqtt.Uint16(10)},
	}
	c := b.dial(session)
	c.Subscribe("t", 1)
	c.Disconnect()
	publishNumbers(b.dial(mqtt.Options{}), 1000)
	c = b.dial(session)
	for i := range 1000 {
		m := c.Next()
		expectEqual(t, "message", m.Topic+m.Payload, fmt.Sprint("t", i))
	}
}

func TestAnExpiredSessionLeavesNoSubscription(t *testing.T) {
	t.Parallel()
	b := start(t, "")
	session := mqtt.Options{
		Version:    5,
		ClientID:   "c",
		Persistent: true,
		Properties: mqtt.Properties{mqtt.SessionExpiry: mqtt.Uint32(1)},
	}
	c := b.dial(session)
	c.Subscribe("old", 0)
	c.Disconnect()
	b.dial(mqtt.Options{Keepalive: 3}).ExpectClosed() // by now it has expired
	c = b.dial(session)
	expectEqual(t, "session present", c.SessionPresent, false)
	c.Subscribe("new", 0)
	c.Publish("old", "x")
	c.Publish("new", "x")
	expectEqual(t, "topic", c.Next().Topic, "new")
}

func TestAReplyTooLargeForItsReaderSaysSo(t *testing.T) {
	s := startScene(t, "")
	small := listen(s.Dial(mqtt.Options{
		Version:    5,
		Properties: mqtt.Properties{mqtt.MaximumPacketSize: mqtt.Uint32(128)},
	}), "a")
	roomy, large := s.inbox("a"), strings.Repeat("x", 500)
	small.Subscribe("job", 1)
	small.wait(`"id":"j","message_class":"job"`)
	roomy.Publish("job", large)
	expectEqual(t, "messages for the small reader", small.Sync(), 1)
	expectEqual(t, "its reply", small.Next().Payload, `{"id":"j","status":"matched","truncated":true}`)
	roomy.Expect("matched", large)
	expectEqual(t, "plain messages dropped", s.Waiter().Stats().Drops[stats.TooLarge].Load(), 1)
}
