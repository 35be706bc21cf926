package broker_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// The reason codes of MQTT 5 that refusals carry.
const (
	codeBadClientID   = 0x85
	codeBadLogin      = 0x86
	codeNotAuthorized = 0x87
	codeBusy          = 0x89
	codeTakenOver     = 0x8E
	codeBadFilter     = 0x8F
	codeBadTopic      = 0x90
	codeBadAlias      = 0x94
	codeTooLarge      = 0x95
	codeOverQuota     = 0x97
)

var sharedHash = testbed.Hash("open sesame")

// usersYAML lists users by name and further keys. All have the same password.
func usersYAML(users ...string) string {
	yaml := "users:\n"
	for _, user := range users {
		yaml += fmt.Sprintf("  - {password_hash: %q, name: %s}\n", sharedHash, user)
	}
	return yaml
}

var staff = usersYAML(`owner, publish: ["*"], receive: ["*"]`,
	"guest, publish: [lobby], receive: [lobby]", "boss, admin: true")

func eachVersionWith(t *testing.T, yaml string, test func(*testing.T, scene)) {
	for _, version := range mqtt.Versions {
		t.Run(fmt.Sprint("level", version), func(t *testing.T) { test(t, scene{testbed.Start(t, yaml), t, version}) })
	}
}

func (s scene) login(user string) mqtt.Options {
	return mqtt.Options{Version: s.version, Username: user, Password: "open sesame"}
}

// as logs in, and subscribes to the user's reply topic.
func (s scene) as(user string) inbox { return listen(s.Dial(s.login(user)), user) }

// code picks what a refusal says in the scene's protocol version.
func (s scene) code(old, v5 byte) byte {
	if s.version < 5 {
		return old
	}
	return v5
}

// expectPublishRefused requires a reason code or, where MQTT has none, a closed connection.
func (s scene) expectPublishRefused(c *mqtt.Client, m mqtt.Message, code byte) {
	s.t.Helper()
	m.QoS = max(m.QoS, 1)
	if ack, err := c.TryPublish(m); s.version == 5 && ack.Code != code || s.version < 5 && !errors.Is(err, io.EOF) {
		s.t.Fatalf("publish on %.80s: got code %#02x and error %v", m.Topic, ack.Code, err)
	}
}

func (s scene) expectSubscriptionRefused(c *mqtt.Client, filter string, code byte) {
	s.t.Helper()
	expectEqual(s.t, "SUBACK for "+filter, c.SubscribeWith(filter, 1, nil), s.code(0x80, code))
}

func TestAWideWaitSeesOnlyWhatItsUserMayReceive(t *testing.T) {
	eachVersionWith(t, staff, func(t *testing.T, s scene) {
		owner, guest := s.as("owner"), s.as("guest")
		owner.PublishMessage(mqtt.Message{Topic: "vault/door", Payload: "stored", QoS: 1, Retain: true})
		for _, fields := range []string{
			`"message_class":"vault"`,
			`"message_class":["lobby","vault"]`,
			`"any_of":[{"message_class":"lobby"},{"message_class":"vault/#"}]`,
			`"barrier":"vault","parties":2`,
		} {
			guest.wait(fields)
			guest.ExpectRejected("not_authorized")
		}

		guest.wait(`"id":"wide","message_class":"*","retained":true`)
		guest.wait(`"id":"probe","message_class":["lobby","*.door"]`)
		owner.Publish("vault/door", "hidden")
		owner.Publish("attesa/publish", `{"message_class":["vault.door","lobby.bell"],"value":["both"]}`)
		r := guest.Expect("matched", "both")
		expectEqual(t, "the wait and its classes", fmt.Sprint(r.ID, r.Classes), "wide[lobby.bell]")
		guest.ExpectNothing()
	})
}

func TestAWideSubscriptionSeesOnlyWhatItsUserMayReceive(t *testing.T) {
	for _, filter := range []string{"#", "+/+", "$share/group/#"} {
		eachVersionWith(t, staff, func(t *testing.T, s scene) {
			owner, guest := s.as("owner"), s.Dial(s.login("guest"))
			guest.Subscribe(filter, 1)
			owner.wait(`"message_class":"vault"`)
			owner.Publish("vault/door", "hidden")
			owner.Expect("matched")
			owner.PublishMessage(mqtt.Message{Topic: "attesa/wait", Payload: "reported on attesa/errors", QoS: 1})
			owner.Publish("attesa/publish", `{"message_class":["vault.door","lobby.bell"]}`)
			m := guest.Next()
			expectEqual(t, filter+" gets", m.Topic, "lobby/bell")
			expectEqual(t, "the copy names the other class", strings.Contains(m.Payload, "vault"), false)
			guest.ExpectNothing()
		})
	}
}

func TestASubscriptionWhollyOutsideTheGrantsIsRefused(t *testing.T) {
	eachVersionWith(t, staff, func(_ *testing.T, s scene) {
		guest := s.as("guest")
		for _, filter := range []string{
			"vault/#", "lobbyist", "$share/lobby/vault/#", "$SYS/#", "attesa/reply/owner",
			"$share/g/attesa/reply/owner/#", "attesa/errors", "attesa/wait",
		} {
			s.expectSubscriptionRefused(guest.Client, filter, codeNotAuthorized)
		}
	})
}

func TestJoiningAGroupTakesNoTurnsAtWhatIsNotGranted(t *testing.T) {
	s := startScene(t, staff)
	owner, guest := s.as("owner"), s.as("guest")
	owner.Subscribe("$share/workers/#", 1)
	guest.Subscribe("$share/workers/#", 1)
	for range 4 {
		owner.Publish("vault/job", "")
	}
	expectEqual(t, "jobs", owner.Sync(), 4)
	guest.ExpectNothing()
}

func TestRetainedMessagesFollowTheGrants(t *testing.T) {
	eachVersionWith(t, staff, func(t *testing.T, s scene) {
		owner, guest := s.as("owner"), s.as("guest")
		for _, topic := range []string{"attic", "lobby", "vault"} {
			owner.PublishMessage(mqtt.Message{Topic: topic, Payload: "stored", QoS: 1, Retain: true})
		}
		guest.Subscribe("#", 1)
		expectEqual(t, "replayed", guest.Next().Topic, "lobby")
		guest.ExpectNothing()

		s.expectPublishRefused(guest.Client, mqtt.Message{Topic: "vault", Retain: true}, codeNotAuthorized)
		owner.Subscribe("vault", 1)
		expectEqual(t, "after the attempt to clear it", owner.Next().Payload, "stored")
	})
}

func TestAPublishOutsideTheGrantsReachesNobody(t *testing.T) {
	eachVersionWith(t, staff, func(_ *testing.T, s scene) {
		owner := s.as("owner")
		owner.Subscribe("#", 1)
		owner.wait(`"message_class":"*"`)
		for _, topic := range []string{
			"vault", "lobbyist", "/lobby", "$SYS/lobby", "attesa/reply/owner",
			"attesa/reply/guest", "attesa/status", "attesa/errors",
		} {
			for _, qos := range []byte{1, 2} {
				guest := s.Dial(s.login("guest"))
				guest.PublishMessage(mqtt.Message{Topic: topic, Payload: "at QoS 0"})
				s.expectPublishRefused(guest, mqtt.Message{Topic: topic, QoS: qos}, codeNotAuthorized)
			}
		}
		owner.ExpectNothing()
	})
}

func TestAWillNeedsTheRightToPublish(t *testing.T) {
	eachVersionWith(t, staff, func(_ *testing.T, s scene) {
		owner := s.as("owner")
		boss := s.as("boss")
		o := s.login("guest")
		owner.wait(`"message_class":"*"`)
		for _, topic := range []string{"vault", "attesa/reply/owner", "attesa/cancel/owner"} {
			o.Will = &mqtt.Message{Topic: topic, Payload: "gone"}
			s.expectLoginRefused(o, 5, codeNotAuthorized)
		}
		boss.Subscribe("attesa/errors", 1)
		for topic, payload := range map[string]string{
			"attesa/publish": `{"message_class":"vault"}`,
			"attesa/cancel":  `{"reply_to":"attesa/reply/owner"}`,
		} {
			o.Will = &mqtt.Message{Topic: topic, Payload: payload}
			s.Dial(o).Close()
			boss.ExpectRejected("not_authorized")
		}
		o.Will = &mqtt.Message{Topic: "lobby", Payload: "granted"}
		s.Dial(o).Close()
		owner.Expect("matched", "granted")
	})
}

func TestATopicAliasIsResolvedBeforeTheAccessCheck(t *testing.T) {
	s := startScene(t, staff)
	owner, guest := s.as("owner"), s.Dial(s.login("guest"))
	owner.Subscribe("#", 1)
	publish := func(topic string, alias uint16) mqtt.Message {
		return mqtt.Message{Topic: topic, QoS: 1, Properties: mqtt.Properties{mqtt.TopicAlias: mqtt.Uint16(alias)}}
	}
	for _, topic := range []string{"lobby", "", "vault", ""} {
		guest.PublishMessage(publish(topic, 1))
	}
	expectEqual(t, "what arrives", owner.Next().Topic+owner.Next().Topic, "lobbylobby")
	guest.Send(guest.Packet(publish("lobby", 1000)))
	expectEqual(t, "DISCONNECT", guest.ExpectClosed(), codeBadAlias)
	owner.ExpectNothing()
}

func TestOneClassOutsideTheGrantsStopsTheWholeMessage(t *testing.T) {
	eachVersionWith(t, staff, func(_ *testing.T, s scene) {
		owner, guest := s.as("owner"), s.as("guest")
		owner.Subscribe("#", 1)
		owner.wait(`"message_class":"*"`)
		for second, code := range map[string]string{"vault": "not_authorized", "attesa.reply.owner": "bad_filter"} {
			guest.Publish("attesa/publish", guest.request(fmt.Sprintf(`"message_class":["lobby",%q]`, second)))
			guest.ExpectRejected(code)
		}
		owner.ExpectNothing()
	})
}

func TestNoAnswerGoesToAnotherUsersReplyTopic(t *testing.T) {
	s := startScene(t, staff)
	owner := s.as("owner")
	guest := s.as("guest")
	boss := s.as("boss")
	owner.Subscribe("attesa/reply/owner/#", 1)
	for topic, payload := range map[string]string{
		"attesa/wait":       `{"message_class":"lobby","ack":true`,
		"attesa/wait/guest": `{"unknown":1`,
		"attesa/cancel":     `{"ack":true`,
		"attesa/publish":    `{"message_class":"lobby"`,
		"attesa/list":       `{"id":"a"`,
		"attesa/explain":    `{"topic":"lobby"`,
	} {
		for _, m := range []mqtt.Message{
			{Topic: topic, QoS: 1, Payload: payload + `,"reply_to":"attesa/reply/owner/a"}`},
			{
				Topic:      topic,
				QoS:        1,
				Payload:    payload + "}",
				Properties: mqtt.Properties{mqtt.ResponseTopic: mqtt.String(owner.topic)},
			},
		} {
			expectEqual(t, m.Payload+" is refused", guest.PublishMessage(m).Code >= 0x80, true)
			boss.PublishMessage(m)
		}
	}
	s.expectNoWaits()
	owner.ExpectNothing()
}

func TestARequestTopicWithANameServesOnlyThatUser(t *testing.T) {
	eachVersionWith(t, staff, func(_ *testing.T, s scene) {
		owner, guest := s.as("owner"), s.as("guest")
		guest.Publish("attesa/wait/guest", guest.request(`"message_class":"lobby","ack":true`))
		guest.Expect("armed")
		s.expectPublishRefused(guest.Client, mqtt.Message{
			Topic:   "attesa/wait/owner",
			Payload: owner.request(`"message_class":"vault","ack":true`),
		}, codeNotAuthorized)
		owner.ExpectNothing()
	})
}

func TestOnlyAnAdminListsOrCancelsAnothersWaits(t *testing.T) {
	eachVersionWith(t, staff, func(t *testing.T, s scene) {
		owner := s.as("owner")
		guest := s.as("guest")
		boss := s.as("boss")
		owner.wait(`"id":"private","message_class":"lobby"`)
		for topic, fields := range map[string]string{"attesa/list": `"id":"a"`, "attesa/explain": `"topic":"lobby"`} {
			for in, sees := range map[inbox]bool{owner: true, guest: false, boss: true} {
				in.Publish(topic, in.request(fields))
				expectEqual(t, topic+" shows it on "+in.topic, strings.Contains(in.Next().Payload, "private"), sees)
			}
		}
		const cancel = `"target":"attesa/reply/owner","id":"private","ack":true`
		guest.PublishMessage(mqtt.Message{Topic: "attesa/cancel", Payload: owner.request(`"id":"private"`), QoS: 1})
		guest.Publish("attesa/cancel", guest.request(cancel))
		guest.ExpectRejected("not_authorized")
		owner.ExpectNothing()

		boss.Publish("attesa/cancel", boss.request(cancel))
		expectEqual(t, "cancelled", boss.Expect("done").Cancelled, 1)
		owner.Expect("cancelled")
		s.expectSubscriptionRefused(boss.Client, owner.topic, codeNotAuthorized)
	})
}
