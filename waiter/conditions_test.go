package waiter_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A station is a client that subscribes to a reply topic of its own.
type station struct {
	*mqtt.Client
	replyTo string
}

// newStation connects as name, which is also the user and password if the broker has users.
func newStation(t testing.TB, address, name string) station {
	t.Helper()
	return stationWith(t, address, mqtt.Options{Version: 5, ClientID: name})
}

func stationWith(t testing.TB, address string, o mqtt.Options) station {
	t.Helper()
	o.Username, o.Password = o.ClientID, o.ClientID
	s := station{mqtt.Dial(t, address, o), "attesa/reply/" + o.ClientID}
	s.Subscribe(s.replyTo, 1)
	return s
}

// request completes a request's fields with the reply topic.
func (s station) request(op, fields string) mqtt.Message {
	return mqtt.Message{Topic: "attesa/" + op, Payload: fmt.Sprintf(`{"reply_to":%q,%s}`, s.replyTo, fields), QoS: 1}
}

// ask returns once the wait is armed or rejected.
func (s station) ask(fields string) { s.Publish("attesa/wait", s.request("wait", fields).Payload) }

func (s station) cancel(id string) {
	s.Publish("attesa/cancel", s.request("cancel", fmt.Sprintf(`"id":%q`, id)).Payload)
}

func (s station) retain(topic, payload string) {
	s.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
}

// expectText requires a next reply of exactly this text.
func (s station) expectText(t *testing.T, want string) {
	t.Helper()
	if got := s.Next().Payload; got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

// stationUser is an entry of users that newStation can log in as.
func stationUser(name, publish, receive string) string {
	return fmt.Sprintf("  - {name: %s, password_hash: %q, publish: [%s], receive: [%s]}\n",
		name, testbed.Hash(name), publish, receive)
}

func TestWhereReadsTheValueOfAMessageWithSeveralClasses(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "erp")
	s.ask(`"message_class":["order","site.turin"],"where":{"0":77,"1.total":{"ge":100}}`)
	s.Publish("attesa/publish", `{"message_class":["order.paid","site.turin"],"value":["77",{"total":99.99}]}`)
	s.Publish("attesa/publish", `{"message_class":["order.paid","site.turin"],"value":["77",{"total":1e2}]}`)
	s.Expect("matched", "77", `{"total":1e2}`)
}

func TestAnUnreadablePayloadFailsEveryTestAndHarmsNothing(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	tests := []string{`{"n":1}`, `{"n":{"ne":2}}`, `{"n":{"exists":true}}`, `{"other":{"exists":false}}`}
	for _, test := range tests {
		s.ask(`"message_class":"probe","where":` + test)
	}
	for _, payload := range []string{
		"", "n=1", `{"n":1`, `{"n":1,"s":"cut`, `{"n":1}}`, `{'n':1}`, `{"n":1,"s":nan`, "\x00\x01\x02",
		strings.Repeat("[", 4<<20), `{"n":1,"deep":` + strings.Repeat(`{"a":`, 500_000) + "1" +
			strings.Repeat("}", 500_001),
	} {
		s.ask(`"message_class":"probe","max_reply":100`)
		s.Publish("probe", payload)
		s.Expect("matched") // a wait without tests still gets it
		s.ExpectNothing()
	}
	s.Publish("probe", "\ufeff{\"n\": 1}\r\n")
	for range tests {
		s.Expect("matched")
	}
}

func TestAMalformedWhereIsRefusedWithAnExample(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	for _, test := range []string{
		`{"n":{"less":5}}`, `{"n":{"lt":"five"}}`, `{"n":[1,2]}`, `{"n":{"in":3}}`, `{"a..b":1}`, `"n=1"`,
	} {
		s.ask(`"message_class":"probe","where":` + test)
		if r := s.ExpectRejected("bad_request"); !strings.Contains(r.Error.Message, "as in ") {
			t.Errorf("%s: %s", test, r.Error.Message)
		}
	}
}

func TestAnyOfNamesTheConditionThatWasMet(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	const request = `"any_of":[{"name":"jam","message_class":"press","where":{".":"jam"}},{"message_class":"press"}]`
	s.ask(request)
	s.Publish("press/2", "jam")
	s.expectText(t, `{"status":"matched","condition":"jam",`+
		`"value":["jam"],"message_class":["press.2"],"topic":"press/2"}`)
	s.ask(request)
	s.Publish("press", "idle")
	s.expectText(t, `{"status":"matched","condition":"1","value":["idle"],"message_class":["press"],"topic":"press"}`)
	s.ExpectNothing()
}

func TestAllOfListsItsMatchesOrWhatIsMissing(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	const request = `"all_of":[{"name":"guard","message_class":"guard"},{"message_class":"air","retained":true}]`
	s.retain("air", "6.1")
	s.ask(request)
	s.Publish("air", "5.9")
	s.ExpectNothing()
	s.Publish("guard", "\xfe")
	s.expectText(t, `{"status":"matched","matches":[`+
		`{"condition":"guard","value":["/g=="],"encoding":"base64","message_class":["guard"],"topic":"guard"},`+
		`{"condition":"1","value":["6.1"],"message_class":["air"],"topic":"air","retained":true}]}`)
	s.ask(request + `,"timeout":"5ms"`)
	s.expectText(t, `{"status":"timeout","missing":["guard"]}`)
}

func TestAStoredMessageCountsOnlyWhenAskedFor(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	s.retain("pump/1/status", "offline")
	s.retain("pump/2/status", "online")
	s.ask(`"message_class":"pump.2"`)
	s.ask(`"message_class":"pump.1","where":{".":"online"},"retained":true`)
	s.ExpectNothing()

	s.ask(`"message_class":"pump.*.status","where":{".":"online"},"retained":true,"ack":true`)
	s.Expect("armed")
	if r := s.Expect("matched", "online"); !r.Retained || r.Topic != "pump/2/status" {
		t.Errorf("from the store: %+v", r)
	}
	s.retain("pump/1/status", "online")
	if r := s.Expect("matched", "online"); r.Retained {
		t.Errorf("a new message is marked as stored: %+v", r)
	}
	s.retain("pump/1/status", "")
	s.ask(`"message_class":"pump.1","retained":true`)
	s.ExpectNothing()
}

func TestARetainedPublishThatRacesTheRequestIsSeenOnce(t *testing.T) {
	b := testbed.Start(t, "")
	s, device := newStation(t, b.Address, "gw"), b.Dial(mqtt.Options{})
	stored := 0
	for try := range 5000 {
		// A follow would show the message twice, if it were seen twice.
		request := s.Packet(s.request("wait", fmt.Sprintf(`"id":"w","message_class":"valve",`+
			`"where":{".":%d},"retained":true,"follow":true`, try)))
		message := device.Packet(mqtt.Message{Topic: "valve", Payload: fmt.Sprint(try), QoS: 1, Retain: true})
		if try%2 == 0 {
			s.Send(request)
			device.Send(message)
		} else {
			device.Send(message)
			s.Send(request)
		}
		s.Await(mqtt.Puback)
		device.Await(mqtt.Puback)
		s.cancel("w")
		if s.Expect("matched", fmt.Sprint(try)).Retained {
			stored++
		}
		s.Expect("cancelled")
	}
	t.Logf("the message came first in %d of 5000 tries", stored)
}

func TestGrantsApplyToEveryConditionAndToStoredMessages(t *testing.T) {
	b := testbed.Start(t, "users:\n"+stationUser("plant", `"*"`, `"*"`)+stationUser("guest", "lobby", "lobby"))
	plant, guest := newStation(t, b.Address, "plant"), newStation(t, b.Address, "guest")
	for _, request := range []string{
		`"any_of":[{"message_class":"lobby"},{"message_class":"vault"}]`,
		`"all_of":[{"message_class":"lobby"},{"message_class":["lobby","vault"]}]`,
		`"message_class":"vault","retained":true`,
		`"message_class":"vault","follow":true`,
	} {
		guest.ask(request)
		guest.ExpectRejected("not_authorized")
	}

	plant.retain("archive/door", "open")
	requests := []string{
		`"id":"stored","message_class":"*.door","retained":true`,
		`"id":"any","any_of":[{"message_class":"*.door","where":{".":"open"},` +
			`"retained":true},{"message_class":"lobby.door"}]`,
		`"id":"all","all_of":[{"message_class":"*.door","retained":true},{"message_class":"*"}]`,
		`"id":"follow","message_class":"*.door","follow":true,"retained":true`,
	}
	for _, request := range requests {
		guest.ask(request)
	}
	plant.Publish("vault/door", "open")
	guest.ExpectNothing()
	plant.Publish("attesa/publish", `{"message_class":["vault.door","lobby.door"],"value":["shut"]}`)
	for range requests {
		r := guest.Expect("matched")
		if r.Matches == nil {
			r.Matches = []mqtt.Reply{r}
		}
		for _, match := range r.Matches {
			if !slices.Equal(match.Classes, []string{"lobby.door"}) || !slices.Equal(match.Value, []string{"shut"}) {
				t.Errorf("%s got %+v", r.ID, match)
			}
		}
	}
}

func TestTheRequestsInTheManualAreAccepted(t *testing.T) {
	s := newStation(t, startOn(t, t.TempDir(), "").Address, "gw")
	s.Subscribe("attesa/reply/+", 1)
	s.Subscribe("attesa/errors", 1)
	isWait := regexp.MustCompile(`(?m)^\{.*"(message_class|barrier)".*"reply_to".*\}$`)
	for _, page := range []string{"protocol.md", "conditions.md", "durable.md"} {
		text, err := os.ReadFile("../docs/" + page)
		requests := isWait.FindAllString(string(text), -1)
		if requests == nil {
			t.Fatalf("%s shows no request (%v)", page, err)
		}
		for _, request := range requests {
			s.Publish("attesa/wait", request)
			if s.Sync() > 0 {
				s.Expect("armed")
			}
		}
	}
}
