package upstream_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func TestMosquittosLogShowsOneSubscriptionComeAndGo(t *testing.T) {
	m := peers.StartMosquitto(t)
	start(t, load(t, m.File("attesa.yaml")))
	me := join(t, m.Address, "attesa", "operator")
	me.arm(`"message_class":"plant.door.*.opened"`)
	me.arm(`"message_class":"plant.door.front"`)
	me.Publish("plant/door/front/opened", "")
	m.Log.Await(t, `(?s)attesa-\w+ 1 plant/door/#\n.*attesa-\w+ plant/door/#\n`)
	equal(t, "subscriptions", strings.Count(m.Log.String(), " 1 plant/"), 1)
}

func TestTheShippedMosquittoLosesNothingOfABurst(t *testing.T) {
	const burst = 5000 // five times what its default queue holds
	m := peers.StartMosquitto(t)
	s := start(t, load(t, m.File("attesa.yaml")))
	me, device := join(t, m.Address, "attesa", "line1"), join(t, m.Address, "attesa", "line1")
	me.arm(`"message_class":"plant.line1","where":{".":%d}`, burst-1)
	packets := make([]mqtt.Packet, burst)
	for i := range packets {
		packets[i] = device.Packet(mqtt.Message{Topic: "plant/line1", Payload: strconv.Itoa(i), QoS: 1})
	}
	device.Send(packets...)
	me.Expect("matched")
	equal(t, "messages", s.Waiter().Stats().Messages.Load(), burst)
}

// followThroughHandovers widens and narrows the subscription of a follow, under traffic.
func followThroughHandovers(t *testing.T, address, prefix, filter string) {
	const handovers, burst = 20, 30
	follower := join(t, address, prefix, "")
	device := join(t, address, prefix, "")
	widener := join(t, address, prefix, "")
	follower.arm(`"id":"f","follow":true,"message_class":%q`, filter)
	sent, got := 0, 0
	flow := func() {
		for range burst {
			device.Send(device.Packet(mqtt.Message{Topic: "deep/a/b", Payload: strconv.Itoa(sent), QoS: 1}))
			sent++
		}
	}
	for i := range handovers {
		widener.ask("wait", `"id":"w","ack":true,"message_class":%q`, []string{"deep.*.never", "deep.a.*.never"}[i%2])
		flow()
		widener.Expect("armed")
		flow()
		device.Sync()
		widener.ask("cancel", `"id":"w"`)
		flow()
		widener.Expect("cancelled")
		for device.Sync(); got < sent; got++ {
			follower.Expect("matched", strconv.Itoa(got))
		}
	}
	follower.cancel("f")
}

func TestAFollowSeesEachMessageOnceWhileTreesReplaceEachOther(t *testing.T) {
	t.Parallel()
	for _, duplicates := range []string{"false", "true"} {
		t.Run("allow_duplicate_messages "+duplicates, func(t *testing.T) {
			m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true\nallow_duplicate_messages "+duplicates)
			start(t, at(t, m.Address, ""))
			followThroughHandovers(t, m.Address, "attesa", "deep.a.b")
			followThroughHandovers(t, m.Address, "attesa", "deep/a/b")
		})
	}
}

func TestARetainedPublishThatRacesAFollowComesOnce(t *testing.T) {
	m, _, me := openMosquitto(t, "")
	device := join(t, m.Address, "attesa", "")
	for i := range 200 {
		topic := fmt.Sprint("race/", i)
		me.ask("wait", `"id":"f","follow":true,"retained":true,"message_class":%q`, topic)
		for range i % 10 { // spreads the publish over the steps of arming
			device.Sync()
		}
		device.retain(topic, "state")
		me.Expect("matched", "state")
		me.arm(`"id":"later","retained":true,"message_class":"race.none"`) // lookups end in order
		me.cancel("later")
		me.cancel("f")
	}
}

func TestManyRetainedMessagesAllArriveBeforeTheNextLiveOne(t *testing.T) {
	_, _, me := openMosquitto(t, "")
	for i := range 500 {
		me.retain(fmt.Sprintf("fleet/%03d", i), strconv.Itoa(i))
	}
	me.arm(`"follow":true,"retained":true,"message_class":"fleet"`)
	me.Publish("fleet/live", "live")
	for i := range 500 {
		me.Expect("matched", strconv.Itoa(i))
	}
	me.Expect("matched", "live")
}

func TestLookupsThatAreReadTogetherDoNotShareALimit(t *testing.T) {
	const waits = 50
	_, _, me := openMosquitto(t, "limits: {max_retained_bytes: 1KiB}")
	payload := strings.Repeat("x", 600)
	var requests []mqtt.Packet
	for i := range waits {
		me.retain(fmt.Sprintf("fleet/%d", i), payload)
		request := fmt.Sprintf(`{"reply_to":%q,"retained":true,"message_class":"fleet.%d"}`, me.replyTo, i)
		requests = append(requests, me.Packet(mqtt.Message{Topic: "attesa/wait", Payload: request}))
	}
	me.Send(requests...)
	for range waits {
		me.Expect("matched", payload)
	}
	me.ask("wait", `"retained":true,"message_class":"fleet"`)
	me.ExpectRejected("limit")
}

func TestARetainedRequestIsNotReplayed(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "")
	me := join(t, m.Address, "attesa", "")
	me.retain("attesa/wait", `{"message_class":"a","ack":true,"reply_to":"`+me.replyTo+`"}`)
	start(t, at(t, m.Address, ""))
	me.ask("publish", `"message_class":"a"`)
	equal(t, "matched", me.Expect("published").Matched, 0)
}

func TestARefusedSubscriptionRejectsOnlyItsOwnWaits(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	gate := newGate(t, m.Address, "site/#")
	start(t, at(t, gate.address, ""))
	me := join(t, m.Address, "attesa", "")
	me.arm(`"message_class":"site.a"`)
	me.ask("wait", `"ack":true,"message_class":"site"`)
	(<-gate.held)(0x80)
	me.ExpectRejected("not_authorized")
	me.Publish("site/a", "x")
	me.Expect("matched", "x")
}

func TestArmedFollowsTheSubackWhichHoldsUpNobodyElse(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	gate := newGate(t, m.Address, "slow/#")
	start(t, at(t, gate.address, ""))
	me := join(t, m.Address, "attesa", "")
	me.ask("wait", `"id":"slow","ack":true,"message_class":"slow"`)
	release := <-gate.held
	me.ask("wait", `"message_class":"quick"`)
	me.ask("publish", `"message_class":"quick","value":["x"]`)
	me.Expect("matched", "x")
	me.Expect("published")
	me.ask("wait", `"id":"quick","ack":true,"message_class":"quick"`)
	equal(t, "armed", me.Expect("armed").ID, "quick")
	release(1)
	equal(t, "armed", me.Expect("armed").ID, "slow")
}

func TestSubscriptionsAreLimitedExceptInPermanentTrees(t *testing.T) {
	m := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	start(t, testbed.Config(t, "upstream: {url: tcp://"+m.Address+", subscribe: [fleet]}\n"+
		"limits: {max_subscriptions_per_client: 2}"))
	me := join(t, m.Address, "attesa", "")
	for i, filter := range []string{"a", "b", "b", "fleet.1", "fleet.2"} {
		me.arm(`"id":"%d","message_class":%q`, i, filter)
	}
	me.ask("wait", `"message_class":"c"`)
	me.ExpectRejected("limit")
	me.cancel("0")
	me.arm(`"message_class":"c"`)
}

// tryTopics puts levels that the broker cannot take everywhere that a user can.
func tryTopics(t *testing.T, address, prefix string, levels ...string) {
	me, admin := join(t, address, prefix, ""), join(t, address, prefix, "")
	admin.Subscribe(prefix+"/errors", 1)
	me.arm(`"id":"bystander","message_class":"bystander"`)
	for _, level := range levels {
		filter, _ := json.Marshal(level + "/#")
		me.ask("wait", `"retained":true,"message_class":%s`, filter)
		me.ExpectRejected("unsupported")
		replyTo, _ := json.Marshal(prefix + "/reply/" + level)
		me.Publish(prefix+"/wait", fmt.Sprintf(`{"message_class":"a","ack":true,"reply_to":%s}`, replyTo))
		admin.ExpectRejected("unsupported")
		class, _ := json.Marshal("odd." + strings.ReplaceAll(level, "*", `\*`))
		me.ask("publish", `"message_class":%s`, class)
		me.Expect("published")
	}
	me.cancel("bystander")
}

func TestNoTopicKnocksTheWaiterOffMosquitto(t *testing.T) {
	m, s, _ := openMosquitto(t, "")
	tryTopics(t, m.Address, "attesa", "a\nb", "\u0085", "\ufdd0", "\uffff")
	equal(t, "dropped copies", s.Waiter().Stats().Drops[stats.Unreachable].Load(), 4)
}

// tryLargestReply closes in on the default packet size, at which the broker hangs up.
func tryLargestReply(t *testing.T, me *peer, topic string) {
	for _, size := range []int{8<<20 - 400, 8<<20 - 100} {
		me.arm(`"message_class":%q`, topic)
		me.PublishMessage(mqtt.Message{Topic: topic, Payload: strings.Repeat("x", size)})
		equal(t, "truncated", me.Expect("matched").Truncated, size > 8<<20-400)
	}
}

func TestAReplyIsCutToWhatMosquittoTakes(t *testing.T) {
	m := peers.StartMosquitto(t)
	start(t, load(t, m.File("attesa.yaml")))
	tryLargestReply(t, join(t, m.Address, "attesa", "operator"), "plant/large")
}

func TestAnOversizeMessageEndsOnlyTheWaitsThatItMightMatch(t *testing.T) {
	_, s, me := openMosquitto(t, "limits: {max_packet_size: 64KiB}")
	large := strings.Repeat("x", 100<<10)
	me.retain("cam/stored", large)
	me.arm(`"id":"other","message_class":"cam.*.motion"`)
	me.arm(`"id":"image","message_class":"cam.image"`)
	me.Publish("cam/image", large)
	equal(t, "id", me.ExpectRejected("limit").ID, "image")
	me.ask("wait", `"retained":true,"message_class":"cam.stored"`)
	me.ExpectRejected("limit")
	me.Publish("cam/1/motion", "x")
	me.Expect("matched", "x")
	equal(t, "connections lost", s.Waiter().Stats().UpstreamLosses.Load(), 0)
}
