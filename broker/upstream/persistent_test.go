package upstream_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

func connect(t *testing.T, address string) (*client.Client, context.Context) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*mqtt.Patience)
	t.Cleanup(cancel)
	c, err := client.Connect(ctx, client.Options{Broker: address, ConnectTimeout: mqtt.Patience})
	check(t, err)
	t.Cleanup(c.Close)
	return c, ctx
}

func TestWhatIsPublishedAfterAKillReachesTheStoredWaitsAndNoRequestDoes(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	flags := []string{"--upstream", "tcp://" + m.Address, "--data-dir", t.TempDir()}
	waiter := serve(t, flags...)
	me, device := join(t, m.Address, "attesa", ""), join(t, m.Address, "attesa", "")
	status := watchStatus(t, m.Address)
	status("online")
	me.arm(`"id":"d","durable":true,"message_class":"a"`)
	me.arm(`"id":"untouched","durable":true,"message_class":"b"`)
	me.arm(`"id":"ordinary","message_class":"c"`)
	waiter.Kill()
	status("offline")

	me.ask("wait", `"id":"stale","message_class":"a"`)
	me.ask("publish", `"message_class":"b"`)
	device.Publish("c", "for nobody")
	device.Publish("a", "first")
	device.Publish("a", "second")
	serve(t, flags...)
	reply := me.Expect("matched", "first")
	equal(t, "id", reply.ID, "d")
	equal(t, "gap", reply.Gap, true)
	device.Publish("a", "live")
	me.cancel("untouched")
}

func TestAQueueGetsEachMessageOnceThroughRestartsUnderLoad(t *testing.T) {
	t.Parallel()
	for name, conf := range map[string]string{"defaults": "", "a copy for each": "allow_duplicate_messages true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true\nmax_queued_messages 100000\n"+conf)
			cfg := at(t, m.Address+", max_queued_messages: 100000", "data_dir: "+t.TempDir())
			s := start(t, cfg)
			me, device := join(t, m.Address, "attesa", ""), join(t, m.Address, "attesa", "")
			me.ask("wait", `"queue":"q","message_class":"a","timeout":"1ms"`)
			me.Expect("timeout")

			// The device never pauses from before each stop until the next waiter is online.
			sent := 0
			for range 3 {
				restarted := make(chan service)
				go func() {
					_ = s.Close() // its cleanup reports a failure
					restarted <- launch(t, cfg)
				}()
				for next := (service{}); next.log == nil || !strings.Contains(next.log.String(), "msg=online"); sent++ {
					select {
					case next = <-restarted:
						s = next
					default:
					}
					device.Publish("a", strconv.Itoa(sent))
				}
			}
			me.ask("wait", `"queue":"q"`)
			for want := range sent {
				me.ask("wait", `"queue":"q","release":%d`, me.Expect("matched", strconv.Itoa(want)).Fence)
			}
			device.Publish("a", "end")
			me.Expect("matched", "end")
		})
	}
}

func TestAWaitThatIsArmedDuringAnOutageGetsNothingOfIt(t *testing.T) {
	t.Parallel()
	l := startLinked(t, "set_tcp_nodelay true", "data_dir: "+t.TempDir())
	status := watchStatus(t, l.broker.Address)
	status("online")
	l.me.arm(`"id":"before","durable":true,"message_class":"a"`)
	l.drain(t)
	l.link.Down()
	status("offline")
	l.awaitReady(t, false)
	l.device.Publish("a", "early")
	l.waitByCall(t, l.me.replyTo, `"id":"during","durable":true,"message_class":"a"`)

	l.link.Up()
	equal(t, "id", l.me.Expect("matched", "early").ID, "before")
	l.awaitOnline(t, 2)
	l.device.Publish("a", "late")
	equal(t, "id", l.me.Expect("matched", "late").ID, "during")
}

// waitByCall arms a wait as HTTP does.
func (s service) waitByCall(t *testing.T, replyTo, fields string) {
	t.Helper()
	request := fmt.Appendf(nil, `{"reply_to":%q,%s}`, replyTo, fields)
	_, err := s.Waiter().Call(s.Waiter().NewSharedClient(""), link.Request{Op: wire.OpWait, Payload: request})
	check(t, err)
}

func TestWhatIsArmedOverHTTPOnADeadLinkGetsNoEarlierMessage(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"crash", "stop before it is noticed", "stop after"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
			far := testbed.NewRelay(t, m.Address)
			near := testbed.NewRelay(t, far.Address)
			dir := t.TempDir()
			s, me := start(t, at(t, near.Address, "data_dir: "+dir)), join(t, m.Address, "attesa", "")
			status := watchStatus(t, m.Address)
			status("online")
			me.arm(`"id":"before","durable":true,"message_class":"a"`)
			s.drain(t)
			near.Hold()
			far.Down()
			status("offline")
			me.Publish("a", "early")
			s.waitByCall(t, "attesa/reply/http", `"queue":"q","message_class":"a"`)
			s.waitByCall(t, me.replyTo, `"id":"after","durable":true,"message_class":"a"`)
			equal(t, "losses noticed", s.Waiter().Stats().UpstreamLosses.Load(), 0)

			switch end {
			case "crash":
				image := t.TempDir()
				check(t, os.CopyFS(image, os.DirFS(dir)))
				dir = image
				fallthrough
			case "stop after":
				near.Resume()
				s.log.Await(t, "lost the upstream broker")
			}
			check(t, s.Close())
			near.Resume()
			start(t, at(t, m.Address, "data_dir: "+dir))
			equal(t, "id", me.Expect("matched", "early").ID, "before")
			me.Publish("a", "late")
			equal(t, "id", me.Expect("matched", "late").ID, "after")
			me.ask("wait", `"queue":"q"`)
			me.Expect("matched", "late")
		})
	}
}

func TestWhatIsArmedOverHTTPOnALiveLinkGetsTheKeptMessages(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	cfg := at(t, m.Address, "data_dir: "+t.TempDir())
	s, me := start(t, cfg), join(t, m.Address, "attesa", "")
	s.waitByCall(t, "attesa/reply/http", `"queue":"q","message_class":"a"`)
	s.waitByCall(t, me.replyTo, `"id":"d","durable":true,"message_class":"a"`)
	check(t, s.Close())
	me.Publish("a", "kept")
	start(t, cfg)
	equal(t, "id", me.Expect("matched", "kept").ID, "d")
	me.ask("wait", `"queue":"q"`)
	me.Expect("matched", "kept")
}

func TestKeptMessagesProveNoStateThatAMissedOneCouldHaveEnded(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	cfg := at(t, m.Address, "data_dir: "+t.TempDir())
	s, me := start(t, cfg), join(t, m.Address, "attesa", "")
	me.arm(`"id":"hot","durable":true,"message_class":"oven","where":{".":"hot"},"for":"1ms"`)
	check(t, s.Close())
	me.Publish("oven", "hot")
	me.PublishMessage(mqtt.Message{Topic: "oven", Payload: "cold"}) // QoS 0 is not kept
	me.Sync()
	start(t, cfg)
	me.ask("wait", `"id":"later","message_class":"quiet","silent":"100ms"`)
	equal(t, "the first to end", me.Expect("matched").ID, "later")
	me.cancel("hot")
}

func TestAnOverflowWhileAwayIsAGapWhereItHappened(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true\nmax_queued_messages 10")
	cfg := at(t, m.Address, "data_dir: "+t.TempDir())
	s, me := start(t, cfg), join(t, m.Address, "attesa", "")
	me.ask("wait", `"queue":"q","message_class":"a","timeout":"1ms"`)
	me.Expect("timeout")
	check(t, s.Close())
	me.burst("a", 50, 0, 1)
	start(t, cfg)
	me.Publish("a", "live")
	me.ask("wait", `"queue":"q"`)
	for n := 0; ; n++ {
		job := me.Expect("matched")
		live := job.Value[0] == "live"
		equal(t, "the gap before "+job.Value[0], job.Gap, n == 0 || live)
		if live {
			equal(t, "some were kept", n > 0, true)
			return
		}
		me.ask("wait", `"queue":"q","release":%d`, job.Fence)
	}
}

func TestABrokerThatGoesBackToAnOlderSessionCausesNoMatch(t *testing.T) {
	t.Parallel()
	saved := t.TempDir()
	check(t, os.Chmod(saved, 0o777)) // under root, Mosquitto becomes its own user
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true\npersistence true\npersistence_location "+saved+"/")
	cfg := at(t, m.Address, "data_dir: "+t.TempDir())
	s, me := start(t, cfg), join(t, m.Address, "attesa", "")
	me.arm(`"id":"old","durable":true,"message_class":"a"`)
	check(t, s.Close())
	me.Publish("a", "once")
	me.Close()
	m.Stop() // which saves the session with that message
	m.Start(t)

	s, me = start(t, cfg), join(t, m.Address, "attesa", "")
	me.arm(`"id":"new","durable":true,"message_class":"a"`)
	s.drain(t)
	m.Kill()
	check(t, s.Close())
	m.Start(t)
	m.Log.Await(t, "running")
	c := mqtt.Dial(t, m.Address, mqtt.Options{})
	c.Subscribe(me.replyTo, 1)
	start(t, cfg)
	c.Publish("a", "fresh")
	equal(t, "id", c.Expect("matched", "fresh").ID, "new")
}

func TestTheDefaultClientIDIsRandomAndLastsWithTheStore(t *testing.T) {
	t.Parallel()
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	lasting := "data_dir: " + t.TempDir()
	mainConnection := regexp.MustCompile(`as (attesa-[A-Z2-7]{16}) \(p2, c0`)
	var ids []string
	for i, yaml := range []string{lasting, lasting, "data_dir: " + t.TempDir()} {
		s := start(t, at(t, m.Address, yaml))
		m.Log.Await(t, fmt.Sprintf(`(?s)(%s.*){%d}`, mainConnection, i+1))
		id := mainConnection.FindAllStringSubmatch(m.Log.String(), -1)[i][1]
		check(t, s.Close())
		equal(t, "the waiter logs it", strings.Contains(s.log.String(), id), false)
		ids = append(ids, id)
	}
	equal(t, "after a restart", ids[1], ids[0])
	equal(t, "another store has the same", ids[2] == ids[0], false)
}
