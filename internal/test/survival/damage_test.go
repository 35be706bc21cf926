package survival

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A site has this many of each thing. Of every three, one is as it was first
// stored, one has been replaced or has its outcome, and one has ended.
const (
	siteSize = 12

	untouched, replaced, ended = 0, 1, 2
)

// bulk is so long that only its own record has it.
const bulk = 1100

func bulky(text string) string { return text + strings.Repeat(".", bulk) }

func durableWait(n int) string {
	return fmt.Sprintf(`{"id":"%d","message_class":"job/%[1]d",`+
		`"durable":true,"ack":true,"reply_to":"attesa/reply/gw"}`, n)
}

// furnish returns the site's stored sessions, which have each taken their first message.
func furnish(t *testing.T, b *testbed.Broker) (sessions []mqtt.Options) {
	c := b.Dial(mqtt.Options{})
	c.Subscribe("attesa/reply/gw", 1)
	for n := range siteSize {
		topic := fmt.Sprint("queue/", n)
		sessions = append(sessions, leave(t, b.Address, topic, topic, 1))
		c.Publish(topic, bulky("0"))
		reader := b.Dial(sessions[n])
		reader.Next()
		reader.Sync()
		reader.Disconnect()
		c.Publish(topic, bulky("1"))
		c.Publish(topic, bulky("2"))

		state := mqtt.Message{Topic: fmt.Sprint("state/", n), Payload: bulky("first"), QoS: 1, Retain: true}
		c.PublishMessage(state)
		c.Publish("attesa/wait", durableWait(n))
		c.Expect("armed")
		if n%3 == untouched {
			continue
		}
		state.Payload = []string{replaced: bulky("second"), ended: ""}[n%3]
		c.PublishMessage(state)
		c.Publish(fmt.Sprint("job/", n), bulky("done"))
		c.Expect("matched")
		if n%3 == ended {
			c.Publish("attesa/cancel", fmt.Sprintf(`{"id":"%d","reply_to":"attesa/reply/gw"}`, n))
		}
	}
	c.Disconnect()
	return sessions
}

// drain takes the sessions' messages, and returns how many are missing.
func drain(t *testing.T, b *testbed.Broker, sessions []mqtt.Options) (missing int) {
	publisher := b.Dial(mqtt.Options{})
	for _, o := range sessions {
		publisher.Publish(o.ClientID, "end")
		c, last := b.Dial(o), "0"
		missing += 2
		for m := c.Next(); m.Payload != "end"; m = c.Next() {
			if m.Payload != bulky("1") && m.Payload != bulky("2") || m.Payload[:1] <= last {
				t.Errorf("%s got %.9q after message %s", o.ClientID, m.Payload, last)
			}
			last = m.Payload[:1]
			missing--
		}
		c.Sync()
		c.Disconnect()
	}
	return missing
}

func missingRetained(t *testing.T, b *testbed.Broker) (missing int) {
	c, found := b.Dial(mqtt.Options{}), map[string]string{}
	c.Subscribe("state/#", 1)
	c.Publish("state/end", "")
	for m := c.Next(); m.Topic != "state/end"; m = c.Next() {
		found[m.Topic] = m.Payload
	}
	for n := range siteSize {
		switch got, want := found[fmt.Sprint("state/", n)], []string{bulky("first"), bulky("second"), ""}[n%3]; got {
		case want:
		case "":
			missing++
		default:
			t.Errorf("state/%d is %.9q, want %.9q", n, got, want)
		}
	}
	return missing
}

func missingWaits(t *testing.T, b *testbed.Broker) (missing int) {
	c := b.Dial(mqtt.Options{})
	c.Subscribe("attesa/reply/gw", 1)
	for n := range siteSize {
		c.Publish("attesa/wait", durableWait(n))
		r := c.Reply()
		got, want := fmt.Sprint(r.Status, r.Resumed, r.Value), []string{
			untouched: "armedtrue []", replaced: "matchedfalse [" + bulky("done") + "]", ended: "armedfalse []",
		}[n%3]
		switch {
		case got == want:
		case n%3 == replaced && r.Status == "interrupted":
			missing++
		default:
			t.Errorf("wait %d is %.40s, want %.40s", n, got, want)
		}
	}
	return missing
}

func costOf(b *testbed.Broker) (cost wire.Damage) {
	if damage := b.Waiter().Service("").Damage; damage != nil {
		cost = *damage
	}
	return cost
}

func TestDamageCostsOnlyWhatItHitAndBringsNothingBack(t *testing.T) {
	t.Parallel()
	const setAside, mostInAPage = "on_damaged_data: set_aside", disk.PageSize/bulk + 2
	chance, lost := rand.New(rand.NewPCG(*seed, 3)), 0
	for round := range *crashes / 2 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			d := disk.New(t)
			b := startOn(t, d.Dir, setAside)
			sessions := furnish(t, b)
			var hit string
			var missing, reported wire.Damage
			dir := d.Dir
			switch round % 3 {
			case 0:
				hit = disk.Damage(t, dir, chance) + ", while running"
				missing.Messages = drain(t, b, sessions[:siteSize/2])
				sessions = sessions[siteSize/2:]
				b.Stop()
				reported = costOf(b)
			case 1:
				b.Stop()
				hit = disk.Damage(t, dir, chance) + ", after a stop"
			case 2:
				// The note of a sync follows it, so the site's own is written once two more have come.
				for range 2 {
					leave(t, b.Address, "late", "late", 1)
				}
				dir = disk.Under(t, d.Copy(t)).Dir
				hit = disk.Damage(t, dir, chance) + ", after a kill"
			}
			b = startOn(t, dir, setAside)
			missing.Messages += drain(t, b, sessions)
			missing.Retained, missing.Waits = missingRetained(t, b), missingWaits(t, b)
			cost := costOf(b)
			all := missing.Messages + missing.Retained + missing.Waits
			if cost.Unknown || reported.Unknown || all > mostInAPage ||
				missing.Messages != reported.Messages+cost.Messages ||
				missing.Retained != reported.Retained+cost.Retained || missing.Waits != cost.Waits {
				t.Errorf("%#v is missing, and it reported %#v and then %#v", missing, reported, cost)
			}
			if t.Failed() {
				t.Log("the damage was", hit)
			}
			lost += all
		})
	}
	t.Logf("%d damages cost %d of %d things", *crashes/2, lost, *crashes/2*siteSize*10/3)
}

func TestAfterDamageOfUnknownExtentNothingOlderIsActedOn(t *testing.T) {
	t.Parallel()
	d := disk.New(t)
	b := startOn(t, d.Dir, "")
	c := b.Dial(mqtt.Options{})
	c.Publish("attesa/wait", durableWait(1))
	c.PublishMessage(mqtt.Message{Topic: "valve", Payload: "open", QoS: 1, Retain: true})
	c.PublishMessage(mqtt.Message{Topic: "valve", Payload: "SHUT", QoS: 1, Retain: true})
	b.Stop()
	segment := d.Dir + "/attesa.segment.00000001"
	content, err := os.ReadFile(segment)
	if err == nil {
		err = os.WriteFile(segment, []byte(strings.Replace(string(content), "SHUT", "SHOT", 1)), 0o600)
	}
	if err != nil || os.Remove(d.Dir+"/attesa.outline.00000001") != nil {
		t.Fatal("it could not be damaged:", err)
	}

	for life := range 2 {
		b = startOn(t, d.Dir, "on_damaged_data: set_aside")
		if life == 0 {
			b.Log.Await(t, "data_dir was damaged.*more_unknown=true")
		}
		c = b.Dial(mqtt.Options{})
		c.Subscribe("attesa/reply/gw", 1)
		c.Publish("attesa/wait", durableWait(1))
		if got := c.Next().Payload; !strings.Contains(got, `"status":"interrupted","reason":"data_dir was damaged`) {
			t.Errorf("the older wait got %s", got)
		}
		c.Publish("attesa/wait", `{"message_class":"valve",`+
			`"retained":true,"timeout":"20ms","reply_to":"attesa/reply/gw"}`)
		c.Expect("timeout")
		c.Subscribe("valve", 1)
		if got := c.Next().Payload; got != "open" {
			t.Errorf("a subscriber got %q", got)
		}
		b.Stop()
	}
}
