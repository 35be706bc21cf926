package broker_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A site is a broker with a data_dir.
type site struct {
	scene
	disk *disk.Disk
}

func startSite(t *testing.T, version byte, yaml string) site {
	d := disk.New(t)
	return site{scene{testbed.Start(t, fmt.Sprintf("data_dir: %q\n%s", d.Dir, yaml)), t, version}, d}
}

// A restart ends a site's broker, and starts another on what that left.
type restart func(s site, yaml string) scene

func afterStop(s site, yaml string) scene {
	s.Stop()
	return afterCrash(s, yaml)
}

func afterCrash(s site, yaml string) scene {
	return scene{testbed.Start(s.t, fmt.Sprintf("data_dir: %q\n%s", s.disk.Copy(s.t), yaml)), s.t, s.version}
}

func eachRestart(t *testing.T, yaml string, test func(*testing.T, site, restart)) {
	for name, restart := range map[string]restart{"stop": afterStop, "crash": afterCrash} {
		for _, version := range mqtt.Versions {
			t.Run(fmt.Sprint(name, "/level", version), func(t *testing.T) {
				test(t, startSite(t, version, yaml), restart)
			})
		}
	}
}

func TestAnOfflineQueueOutlastsTheServiceAndTakesNoMemory(t *testing.T) {
	eachRestart(t, "", func(t *testing.T, s site, restart restart) {
		s.leaveSubscribed("t")
		publishNumbers(s.dial(), 2500)
		expectEqual(t, "bytes in memory", s.Waiter().Stats().QueuedBytes.Load(), 0)
		next := restart(s, "")
		next.dial().Publish("t", "subscribed still")
		c := next.Dial(s.persistent("t"))
		expectEqual(t, "session present", c.SessionPresent, true)
		expectNumbers(t, c, 2500)
		expectEqual(t, "the last", c.Next().Payload, "subscribed still")
		c.ExpectNothing()
	})
}

func TestAnUnacknowledgedMessageKeepsItsPacketIDThroughARestart(t *testing.T) {
	eachRestart(t, "", func(t *testing.T, s site, restart restart) {
		o := s.persistent("c")
		o.ManualAck = true
		c := s.Dial(o)
		c.Subscribe("t", 1)
		publishNumbers(s.dial(), 2)
		first, second := c.Next(), c.Next()
		c.Ack(first)
		c.Subscribe("so that the acknowledgement is written", 0)
		again := restart(s, "").Dial(o).Next()
		expectEqual(t, "payload, id and DUP",
			fmt.Sprint(again.Payload, again.ID, again.Dup), fmt.Sprint("1", second.ID, true))
	})
}

func TestMessagesThatAreNotStoredKeepTheirPlaceAmongThoseThatAre(t *testing.T) {
	s := startSite(t, 5, "")
	o := s.persistent("c")
	o.Properties = mqtt.Properties{mqtt.ReceiveMaximum: mqtt.Uint16(3)}
	c := s.Dial(o)
	pub := s.dial()
	padding := strings.Repeat(" ", 2000)
	c.Subscribe("t", 2)
	for i := range 900 {
		pub.PublishMessage(mqtt.Message{Topic: "t", Payload: strconv.Itoa(i) + padding, QoS: byte(i % 3)})
	}
	for i := range 900 {
		expectEqual(t, "message", strings.TrimSpace(c.Next().Payload), strconv.Itoa(i))
	}
}

func TestAStoredSessionsOrdinaryWaitsAreInterrupted(t *testing.T) {
	eachRestart(t, "", func(t *testing.T, s site, restart restart) {
		in := listen(s.Dial(s.persistent("a")), "a")
		in.wait(`"id":"ended","message_class":"job"`)
		in.wait(`"id":"pending","message_class":"never"`)
		in.Disconnect()
		s.dial().Publish("job", "x")
		s.Dial(s.persistent("so that all is written"))
		back := restart(s, "").Dial(s.persistent("a"))
		expectEqual(t, "first", back.Expect("matched", "x").ID, "ended")
		expectEqual(t, "second", back.Expect("interrupted").ID, "pending")
		back.ExpectNothing()
	})
}

func TestTheServicesEndPublishesWillsButNotToDurableWaits(t *testing.T) {
	eachRestart(t, "", func(t *testing.T, s site, restart restart) {
		const durable = `"id":"dead","durable":true,"retained":true,"message_class":"lwt","where":{".":"Offline"}`
		s.leaveSubscribed("lwt")
		device := s.Dial(mqtt.Options{
			Version: s.version,
			Will:    &mqtt.Message{Topic: "lwt", Payload: "Offline", QoS: 1, Retain: true},
		})
		device.PublishMessage(mqtt.Message{Topic: "lwt", Payload: "Online", QoS: 1, Retain: true})
		s.Dial(mqtt.Options{Will: &mqtt.Message{Topic: "lwt", Payload: "left politely", QoS: 1}}).Disconnect()
		s.inbox("a").wait(durable)

		next := restart(s, "")
		historian := next.Dial(s.persistent("lwt"))
		expectEqual(t, "queued", historian.Next().Payload+historian.Next().Payload, "OnlineOffline")
		historian.ExpectNothing()
		in := next.inbox("a")
		in.wait(`"ack":true,` + durable)
		in.Expect("armed")
		in.wait(`"id":"new","message_class":"lwt","retained":true`)
		expectEqual(t, "the wait that sees it", in.Expect("matched", "Offline").ID, "new")
	})
}

func TestAConnectedSubscriberHearsTheWillsOfAStop(t *testing.T) {
	s := startScene(t, "")
	watcher := s.dial()
	watcher.Subscribe("lwt", 0)
	s.Dial(mqtt.Options{Will: &mqtt.Message{Topic: "lwt", Payload: "Offline"}})
	s.Stop()
	expectEqual(t, "will", watcher.Next().Payload, "Offline")
}

func TestAClientThatReturnsWithinItsWillDelayAfterARestartHasNoWill(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]restart{"stop": afterStop, "crash": afterCrash} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, 5, "")
			s.leaveSubscribed("lwt")
			for id, delay := range map[string]uint32{"returns": 600, "stays away": 1} {
				o := s.persistent(id)
				o.Will = &mqtt.Message{
					Topic:      "lwt",
					Payload:    id,
					QoS:        1,
					Properties: mqtt.Properties{mqtt.WillDelay: mqtt.Uint32(delay)},
				}
				s.Dial(o)
			}
			next := restart(s, "")
			next.Dial(s.persistent("returns"))
			historian := next.Dial(s.persistent("lwt"))
			expectEqual(t, "will", historian.Next().Payload, "stays away")
			historian.ExpectNothing()
		})
	}
}

func TestAFullStoredQueueKeepsWhatItHasAndItsWaitsOutcomes(t *testing.T) {
	s := startSite(t, 5, "limits: {max_stored_bytes_per_client: 10KiB}")
	in, pub := listen(s.Dial(s.persistent("a")), "a"), s.dial()
	in.Subscribe("t", 1)
	in.wait(`"id":"once","message_class":"job"`)
	in.wait(`"id":"follow","message_class":"job","follow":true`)
	in.Disconnect()
	for range 8 {
		pub.Publish("t", strings.Repeat("x", 2000))
	}
	value := strings.Repeat("v", 1000)
	pub.Publish("job", value)
	s.Log.Await(t, "limits.max_stored_bytes_per_client")
	expectEqual(t, "dropped", s.Waiter().Stats().Drops[stats.OfflineFull].Load(), 3)

	back := s.Dial(s.persistent("a"))
	for range 5 {
		expectEqual(t, "topic", back.Next().Topic, "t")
	}
	back.Expect("matched", value)
	back.Expect("matched", value)
	expectEqual(t, "interrupted", back.Expect("interrupted").ID, "follow")
}

func TestStoredSessionsAreCheckedAgainstTheUsersAtTheStart(t *testing.T) {
	eachRestart(t, staff, func(t *testing.T, s site, restart restart) {
		options := func(user string) mqtt.Options {
			o := s.login(user)
			o.ClientID = "c"
			o.Persistent = true
			o.Will = &mqtt.Message{Topic: "lobby", Payload: user, Retain: true}
			return o
		}
		owner := s.Dial(options("owner"))
		owner.Subscribe("vault", 1)
		owner.Disconnect()
		s.Dial(options("guest")).Disconnect()

		next := restart(s, usersYAML(`owner, publish: ["*"], receive: [lobby]`))
		expectEqual(t, "sessions", next.Waiter().Stats().Sessions.Load(), 1)
		back := next.Dial(options("owner"))
		back.Publish("vault", "no longer granted")
		back.ExpectNothing()
	})
}

func TestACleanStartEndsAStoredSessionForGood(t *testing.T) {
	eachRestart(t, "", func(t *testing.T, s site, restart restart) {
		s.leaveSubscribed("t")
		s.dial().Publish("t", "x")
		s.Dial(mqtt.Options{ClientID: "t"}).PublishMessage(mqtt.Message{
			Topic:   "so that all is written",
			Payload: "x",
			QoS:     1,
			Retain:  true,
		})
		next := restart(s, "")
		expectEqual(t, "stored bytes", next.Waiter().Store().QueuedBytes(), 0)
		expectEqual(t, "session present", next.Dial(s.persistent("t")).SessionPresent, false)
	})
}

func TestAPublishThatChangesNothingStoredTouchesNoDisk(t *testing.T) {
	s := startSite(t, 5, "data_sync: always")
	var atLastSync atomic.Int64
	s.disk.SetHook(func(call disk.Call) error {
		if call == disk.Sync {
			written, _ := s.disk.Counts()
			atLastSync.Store(written)
		}
		return nil
	})
	c := s.Dial(s.persistent("c"))
	c.Subscribe("t", 0)
	var before int64
	testbed.Eventually(t, "the log notes the subscription's sync, which the SUBACK does not wait for", func() bool {
		before, _ = s.disk.Counts()
		return before > atLastSync.Load()
	})
	publishNumbers(s.dial(), 100)
	expectNumbers(t, c, 100)
	after, _ := s.disk.Counts()
	expectEqual(t, "bytes written", after-before, 0)
}
