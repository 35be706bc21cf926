package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func spellRefusals(refusals []wire.Refusal) string {
	var all []string
	for _, r := range refusals {
		all = append(all, fmt.Sprintf("%s %s/%s %d", r.Kind, r.User, r.ClientID, r.Count))
	}
	return strings.Join(all, ", ")
}

func TestRefusalsAreShownToAnAdminAndToTheUserWhoWasLoggedIn(t *testing.T) {
	s := startScene(t, staff)
	for _, name := range []string{"guest", "guest", "hunter2"} {
		if _, err := mqtt.TryDial(t, s.Address,
			mqtt.Options{ClientID: "plug", Username: name, Password: "x"}); err == nil {
			t.Fatal("it was let in")
		}
	}
	plug := s.Dial(s.device("guest", "plug"))
	plug.PublishMessage(mqtt.Message{Topic: "vault/door", QoS: 1})
	plug.SubscribeWith("vault/#", 0, nil)

	boss, guest := s.as("boss"), s.as("guest")
	all := ask[wire.Roster](t, boss, "clients", `"refused":true`).Refusals
	expectEqual(t, "all", spellRefusals(all),
		"subscription guest/plug 1, publish guest/plug 1, login /plug 1, login guest/plug 2")
	expectEqual(t, "reason", all[1].Reason, `this user may not publish on "vault/door"`)
	expectEqual(t, "address", strings.HasPrefix(all[3].Address, "127.0.0.1:"), true)

	first := ask[wire.Roster](t, boss, "clients", `"refused":true,"limit":3`)
	rest := ask[wire.Roster](t, boss, "clients", fmt.Sprintf(`"refused":true,"cursor":%q`, first.Next))
	expectEqual(t, "in pages", spellRefusals(append(first.Refusals, rest.Refusals...)), spellRefusals(all))

	own := ask[wire.Roster](t, guest, "clients", `"client_id":"plug"`)
	expectEqual(t, "the user's own", spellRefusals(own.Refusals), spellRefusals(all[:2]))
	expectEqual(t, "counts", fmt.Sprint(own.Clients[0].Published, own.Clients[0].Refused), "1 2")
	others := ask[wire.Roster](t, s.as("owner"), "clients", `"client_id":"plug"`)
	expectEqual(t, "another user's", len(others.Clients)+len(others.Refusals), 0)

	s.Reload(testbed.Config(t, strings.ReplaceAll(staff, "name: guest", "name: visitor")))
	left := ask[wire.Roster](t, s.as("boss"), "clients", `"refused":true`).Refusals
	expectEqual(t, "after the user is removed", spellRefusals(left), "login /plug 1")
}

func TestOnlySoManyRefusalsAreRemembered(t *testing.T) {
	s := startScene(t, staff)
	plug := s.Dial(s.device("guest", "plug"))
	for i := range stats.MostRefusals + 10 {
		plug.PublishMessage(mqtt.Message{Topic: fmt.Sprint("vault/", i), QoS: 1})
	}
	all := ask[wire.Roster](t, s.as("boss"), "clients", `"refused":true,"limit":1000`).Refusals
	expectEqual(t, "refusals", len(all), stats.MostRefusals)
}

func TestAClientShowsItsFiltersAndWhyItLeft(t *testing.T) {
	s := startScene(t, "")
	in := s.inbox("a")
	show := func() wire.Roster { return ask[wire.Roster](t, in, "clients", `"client_id":"plug"`) }
	plug := s.Dial(mqtt.Options{ClientID: "plug"})
	plug.Subscribe("cmnd/plug/#", 0)
	plug.Subscribe("$share/g/jobs", 0)
	plug.Publish("stat/plug", "ON")
	c := show().Clients[0]
	expectEqual(t, "filters", fmt.Sprint(c.Filters), "[$share/g/jobs cmnd/plug/#]")
	expectEqual(t, "left", c.Left, nil)

	plug.Close()
	testbed.Eventually(t, "its session has ended", func() bool { return len(show().Clients) == 0 })
	gone := show().Departed[0]
	expectEqual(t, "why", gone.Left.Reason, "it closed the connection without DISCONNECT")
	expectEqual(t, "last address", gone.Left.Address, c.Address)
	expectEqual(t, "topic", gone.Topics[0].Payload, "ON")

	s.Dial(mqtt.Options{ClientID: "plug"})
	back := show()
	expectEqual(t, "departed", len(back.Departed), 0)
	expectEqual(t, "why it last left", back.Clients[0].Left.Reason, gone.Left.Reason)
}

func TestOfflineClientsAndThoseWithAQueueCanBeListed(t *testing.T) {
	s := startScene(t, "")
	in := s.inbox("a")
	for _, id := range []string{"idle", "behind"} {
		c := s.Dial(mqtt.Options{ClientID: id, Persistent: true})
		c.Subscribe(id, 1)
		c.Disconnect()
	}
	in.Publish("behind", "x")
	listed := func(fields string) (ids []string) {
		for _, c := range ask[wire.Roster](t, in, "clients", fields).Clients {
			ids = append(ids, c.ID)
		}
		return ids
	}
	testbed.Eventually(t, "both are away", func() bool {
		return fmt.Sprint(listed(`"offline":true`)) == "[idle behind]"
	})
	expectEqual(t, "with a queue", fmt.Sprint(listed(`"offline":true,"queued":true`)), "[behind]")
}

func TestPagesOfClientsShowThoseThatLastWhileOthersEnd(t *testing.T) {
	s := startScene(t, "")
	in, lasting := s.inbox("a"), 1
	var brief []*mqtt.Client
	for i := range 40 {
		c := s.Dial(mqtt.Options{ClientID: fmt.Sprint(i%4 == 0, i)})
		if i%4 != 0 {
			brief = append(brief, c)
		}
	}
	for page := (wire.Roster{Next: "0"}); page.Next != ""; {
		page = ask[wire.Roster](t, in, "clients", fmt.Sprintf(`"limit":3,"cursor":%q`, page.Next))
		for _, c := range page.Clients {
			if strings.HasPrefix(c.ID, "true") {
				lasting++
			}
		}
		for _, c := range brief[:min(len(brief), 10)] {
			c.Disconnect()
		}
		brief = brief[min(len(brief), 10):]
	}
	expectEqual(t, "lasting clients, with the one that asks", lasting, 11)
}
