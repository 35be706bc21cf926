package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func startScene(t *testing.T, yaml string) scene { return scene{testbed.Start(t, yaml), t, 5} }

func TestRepliesAsTheyTravel(t *testing.T) {
	s := startScene(t, "")
	in, pub := s.inbox("a"), s.dial()
	for _, c := range []struct{ fields, topic, payload, reply string }{
		{
			`"id":"j"`,
			"x/v1.0",
			`["a",1.50,{"b":null}]`,
			`{"id":"j","status":"matched","value":["a","1.50",` +
				`"{\"b\":null}"],"message_class":["x.v1\\.0"],"topic":"x/v1.0"}`,
		},
		{
			`"raw":true`,
			"x",
			`["a", 1]`,
			`{"status":"matched","value":["[\"a\", 1]"],"message_class":["x"],"topic":"x"}`,
		},
		{`"raw":false`, "x", "", `{"status":"matched","value":[],"message_class":["x"],"topic":"x"}`},
		{
			`"raw":false`,
			"x",
			"\xff\x00",
			`{"status":"matched","value":["/wA="],"encoding":"base64","message_class":["x"],"topic":"x"}`,
		},
		{`"max_reply":60`, "x/long/topic", "21.5", `{"status":"matched","value":["21.5"],"truncated":true}`},
		{`"max_reply":60`, "x", strings.Repeat("9", 60), `{"status":"matched","truncated":true}`},
		{
			`"id":"j"`,
			"attesa/publish",
			`{"message_class":"x","value":[42],"source_guid":"g","source_des":"D"}`,
			`{"id":"j","status":"matched","value":["42"],"message_class":["x"],"source_guid":"g","source_des":"D"}`,
		},
	} {
		in.wait(`"message_class":"x",` + c.fields)
		pub.Publish(c.topic, c.payload)
		m := in.Next()
		expectEqual(t, "reply", m.Payload, c.reply)
		expectEqual(t, "QoS 1 and not retained", m.QoS == 1 && !m.Retain, true)
	}
}

func TestAMessageOfSeveralClassesCountsOnceAndIsCopied(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		in := s.inbox("a")
		subscriber := s.dial()
		pub := s.inbox("pub")
		subscriber.Subscribe("+/x", 0)
		in.wait(`"message_class":"*","follow":true`)
		pub.Publish("attesa/publish", pub.request(`"message_class":["a.x","b.x"],"value":["1"],"source_guid":"g"`))
		expectEqual(t, "matched", pub.Expect("published").Matched, 1)
		in.Expect("matched", "1")
		in.ExpectNothing()
		for _, root := range []string{"a", "b"} {
			m := subscriber.Next()
			expectEqual(t, "copy", m.Topic+" "+m.Payload,
				root+`/x {"via":"attesa","message_class":["`+root+`.x"],"value":["1"],"source_guid":"g"}`)
		}
	})
}

func TestResponseTopicAndCorrelationData(t *testing.T) {
	s := startScene(t, "")
	in := s.inbox("a")
	ask := func(payload string) mqtt.Message {
		in.PublishMessage(mqtt.Message{Topic: "attesa/wait", Payload: payload, QoS: 1, Properties: mqtt.Properties{
			mqtt.ResponseTopic: mqtt.String(in.topic), mqtt.CorrelationData: mqtt.String("\x00\x01"),
		}})
		in.Publish("job", "x")
		m := in.Next()
		expectEqual(t, "correlation", m.Properties.Text(mqtt.CorrelationData), "\x00\x01")
		return m
	}
	expectEqual(t, "matched", strings.Contains(ask(`{"message_class":"job"}`).Payload, "matched"), true)
	expectEqual(t, "refused", strings.Contains(ask(`{"message_class":"job","reply_to":"attesa/reply/b"}`).Payload,
		"differ"), true)
}

func TestAnIDNamesOneWaitWhileItIsPending(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		in := s.inbox("a")
		const fields = `"id":"j","ack":true,"message_class":`
		for _, resumed := range []bool{false, true} {
			in.wait(fields + `"job"`)
			expectEqual(t, "resumed", in.Expect("armed").Resumed, resumed)
		}
		in.wait(fields + `"other"`)
		in.ExpectRejected("id_in_use")
		in.Publish("job", "x")
		in.Expect("matched", "x")
		in.wait(fields + `"other","timeout":0.001`)
		expectEqual(t, "resumed", in.Expect("armed").Resumed, false)
		in.Expect("timeout")
	})
}

func TestCancel(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		in := s.inbox("a")
		in.waitMany(3, "job")
		in.Publish("attesa/cancel", in.request(`"id":"1"`))
		expectEqual(t, "id", in.Expect("cancelled").ID, "1")
		in.Publish("attesa/cancel", in.request(`"ack":true`))
		expectEqual(t, "ids", in.Expect("cancelled").ID+in.Expect("cancelled").ID, "02")
		expectEqual(t, "count", in.Expect("done").Cancelled, 2)
		s.expectNoWaits()
	})
}

func TestMalformedRequestsAreRejectedWhileOtherWaitsGoOn(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		in, bystander := s.inbox("a"), s.inbox("b")
		bystander.wait(`"message_class":"job"`)
		for _, c := range []struct{ fields, code, says string }{
			{`"message_class":"job",}`, "bad_request", "JSON"},
			{`"message_class":7`, "bad_request", "must be a string"},
			{`"message_class":"job","timeout":-1`, "bad_request", "above zero"},
			{`"message_class":"job","timout":1`, "bad_request", `"timout"`},
			{
				`"message_class":"job","where":` + strings.Repeat("[", 30_000) + strings.Repeat("]", 30_000),
				"bad_request",
				"deep",
			},
			{`"message_class":"` + strings.Repeat("x", 600_000) + `"`, "limit", "max_request_size"},
			{`"message_class":"plant.#"`, "bad_filter", `drop ".#"`},
			{`"message_class":"attesa.reply"`, "bad_filter", "reserved"},
			{`"message_class":"job","id":"j","durable":true`, "unsupported", "data_dir"},
		} {
			in.wait(c.fields)
			if got := in.ExpectRejected(c.code).Error.Message; !strings.Contains(got, c.says) {
				t.Errorf("%.60s: %q does not say %q", c.fields, got, c.says)
			}
		}
		in.Publish("job", "x")
		bystander.Expect("matched", "x")
		in.ExpectNothing()
	})
}

func TestARequestWithNoReplyTopicIsReportedEverywhereElse(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		errors, c := s.dial(), s.dial()
		errors.Subscribe("attesa/errors", 1)
		for _, payload := range []string{
			"not JSON", `{"message_class":"job"}`, `{"message_class":"job","reply_to":"elsewhere"}`,
		} {
			ack := c.PublishMessage(mqtt.Message{Topic: "attesa/wait", Payload: payload, QoS: 1})
			reason := errors.ExpectRejected("bad_request").Error.Message
			expectEqual(t, "PUBACK tells",
				ack.Code >= 0x80 && strings.Contains(ack.Properties.Text(mqtt.ReasonString), reason), s.version == 5)
		}
		s.Log.Await(t, "no usable reply topic")
	})
}

func TestRequestsAreNeverRetainedOrForwarded(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		early, in := s.dial(), s.inbox("a")
		early.Subscribe("#", 1)
		in.PublishMessage(mqtt.Message{
			Topic:   "attesa/wait",
			Payload: in.request(`"message_class":"job"`),
			QoS:     1,
			Retain:  true,
		})
		early.Subscribe("attesa/wait", 1)
		early.ExpectNothing()
	})
}

func TestAWaitLastsWhileItsRequesterOrItsReaderDoes(t *testing.T) {
	eachVersion(t, func(t *testing.T, s scene) {
		reader := s.inbox("a")
		askAndLeave := func() {
			requester := inbox{s.dial(), reader.topic}
			requester.wait(`"message_class":"job"`)
			requester.Disconnect()
		}
		askAndLeave()
		reader.Publish("job", "x")
		reader.Expect("matched", "x")

		askAndLeave()
		expectEqual(t, "pending", s.Waiter().Size().Pending, 1)
		reader.Unsubscribe(reader.topic)
		s.expectNoWaits()

		reader.wait(`"message_class":"job"`)
		reader.Close()
		s.expectNoWaits()
	})
}

func TestAnOfflineSessionKeepsItsWaitAndItsReply(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		for qos := range byte(2) {
			sleeper := mqtt.Options{Version: s.version, ClientID: fmt.Sprint("sleeper", qos), Persistent: true}
			in := inbox{s.Dial(sleeper), "attesa/reply/" + sleeper.ClientID}
			in.Subscribe(in.topic, qos)
			in.wait(`"message_class":"job"`)
			in.Disconnect()
			s.dial().Publish("job", "x")
			s.Dial(sleeper).Expect("matched", "x")
		}
	})
}

func TestAReplyThatNobodyHearsIsCountedAndLogged(t *testing.T) {
	s := startScene(t, "")
	in := inbox{s.dial(), "attesa/reply/deaf"}
	in.wait(`"message_class":"job"`)
	in.Publish("job", "x")
	s.Log.Await(t, "nobody subscribes.*attesa/reply/deaf")
	expectEqual(t, "drops", s.Waiter().Stats().Drops[stats.NoSubscriber].Load(), 1)
}

func TestStoppingInterruptsEveryWait(t *testing.T) {
	eachVersion(t, func(_ *testing.T, s scene) {
		in := s.inbox("a")
		in.waitMany(3000, "job")
		go s.Stop()
		for range 3000 {
			in.Expect("interrupted")
		}
		in.ExpectClosed()
	})
}
