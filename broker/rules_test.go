package broker_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestAFilterMatchesWholeSegmentsFromTheLeft(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		in, pub := s.inbox("a"), s.dial()
		for _, topic := range []string{"wkf", "wkf/class/message"} {
			in.wait(`"message_class":"wkf"`)
			for _, other := range []string{"wkflow/class", "WKF/class", "site/wkf", "wkf.class"} {
				pub.Publish(other, "no")
			}
			pub.Publish(topic, "yes")
			in.Expect("matched", "yes")
		}
	})
}

func TestFiltersMustAllMatchOneMessage(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		in, pub := s.inbox("a"), s.dial()
		in.wait(`"message_class":["wkf.order","site.milan"]`)
		pub.Publish("wkf/order/approved", "no")
		pub.Publish("site/milan/dock", "no")
		pub.Publish("attesa/publish", `{"message_class":["site.rome","wkf.order"],"value":["no"]}`)
		pub.Publish("attesa/publish", `{"message_class":["site.milan.dock","wkf.order.approved"],"value":["yes"]}`)
		expectEqual(t, "classes", fmt.Sprint(in.Expect("matched", "yes").Classes),
			"[site.milan.dock wkf.order.approved]")
	})
}

func TestAWaitGetsTheFirstMessageAfterItAndNoOther(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		in, pub := s.inbox("a"), s.dial()
		pub.PublishMessage(mqtt.Message{Topic: "job", Payload: "stored", QoS: 1, Retain: true})
		pub.Publish("job", "before")
		in.wait(`"message_class":"job"`)
		in.ExpectNothing()
		pub.Publish("job", `["c","a",2]`)
		pub.Publish("job", "after")
		in.Expect("matched", "c", "a", "2")
		in.ExpectNothing()
		s.expectNoWaits()
	})
}

func TestEveryWaitAndSubscriberGetsTheMessage(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		a, b, subscriber := s.inbox("a"), s.inbox("b"), s.dial()
		subscriber.Subscribe("job/#", 1)
		a.wait(`"message_class":"job"`)
		a.wait(`"message_class":"job.*"`)
		b.wait(`"message_class":"job/+"`)
		s.dial().Publish("job/7", "done")
		for _, in := range []inbox{a, a, b} {
			in.Expect("matched", "done")
		}
		expectEqual(t, "payload", subscriber.Next().Payload, "done")
	})
}

func TestArmedComesFirstAndAnOutcomeComesOnce(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		in, pub, canceller := s.inbox("a"), s.dial(), s.dial()
		outcomes := map[string]int{}
		for round := range 1000 {
			id := fmt.Sprintf(`"id":"%d"`, round)
			in.wait(fmt.Sprintf(`%s,"message_class":"race","ack":true,"timeout":"%dus"`, id, 1+round%50*40))
			var racers sync.WaitGroup
			racers.Go(func() { pub.Publish("race", "x") })
			racers.Go(func() { canceller.Publish("attesa/cancel", in.request(id)) })
			racers.Wait()
			in.Expect("armed")
			outcome := in.Reply()
			expectEqual(t, "id", outcome.ID, strconv.Itoa(round))
			outcomes[outcome.Status]++
		}
		in.ExpectNothing()
		expectEqual(t, fmt.Sprint("outcomes among ", outcomes),
			outcomes["matched"]+outcomes["timeout"]+outcomes["cancelled"], 1000)
		s.expectNoWaits()
	})
}

func TestAnAcknowledgedMessageNeverMeetsALaterWait(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		in, pub := s.inbox("a"), s.dial()
		for round := range 5000 {
			pub.Publish("round", "before")
			in.wait(`"message_class":"round"`)
			pub.Publish("round", strconv.Itoa(round))
			in.Expect("matched", strconv.Itoa(round))
		}
	})
}

func TestAMessageThatAClientHasReceivedNeverMeetsItsLaterWait(t *testing.T) {
	s := startScene(t, "")
	in, pub, bystander := s.inbox("a"), s.dial(), s.dial()
	in.Subscribe("round", 0)
	for range 500 { // so that handing a message out takes a while
		s.dial().Subscribe("round", 0)
	}
	var flushing sync.WaitGroup
	defer flushing.Wait()
	defer bystander.Close()
	flushing.Go(func() {
		for err := error(nil); err == nil; {
			_, err = bystander.TryPublish(mqtt.Message{Topic: "other", QoS: 1})
		}
	})
	for range 200 {
		pub.Send(pub.Packet(mqtt.Message{Topic: "round", Payload: "before"}))
		in.Next()
		in.wait(`"message_class":"round","where":{".":"before"},"id":"w"`)
		pub.Sync()
		in.Publish("attesa/cancel", in.request(`"id":"w"`))
		in.Expect("cancelled")
	}
}

func TestAWaitIsArmedBeforeTheNextPacket(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		in := s.inbox("a")
		in.Send(
			in.Packet(mqtt.Message{Topic: "job", Payload: "before"}),
			in.Packet(mqtt.Message{Topic: "attesa/wait", Payload: in.request(`"message_class":"job"`)}),
			in.Packet(mqtt.Message{Topic: "job", Payload: "after"}),
		)
		in.Expect("matched", "after")
	})
}

func TestOneMessageReleasesAThousandConnections(t *testing.T) {
	s := scene{Broker: testbed.Start(t, ""), t: t}
	inboxes := make([]inbox, 1000)
	for i := range inboxes {
		s.version = mqtt.Versions[i%2]
		inboxes[i] = s.inbox(strconv.Itoa(i))
		inboxes[i].wait(`"message_class":"shift.start"`)
	}
	pub := s.dial()
	pub.Publish("shift/start", "go")
	pub.Publish("shift/start", "again")
	for _, in := range inboxes {
		in.Expect("matched", "go")
		in.ExpectNothing()
	}
	s.expectNoWaits()
}
