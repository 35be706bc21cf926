package mosquitto_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/config/mosquitto"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

var randomACLs = flag.Int("acls", 25, "how many random ACL files to compare on Mosquitto and on Attesa")

// A visitor is a client of one of a site's listeners.
type visitor struct {
	listener           int
	user, password, id string
}

// A delivery is a message that arrived, or with no topic a login that succeeded.
type delivery struct {
	from, to visitor
	topic    string
}

// visit has every visitor that can log in subscribe to everything, and then
// publish on every topic.
func visit(t *testing.T, addresses []string, visitors []visitor, topics []string) map[delivery]int {
	t.Helper()
	seen, clients, byID := map[delivery]int{}, map[visitor]*mqtt.Client{}, map[string]visitor{}
	for i, v := range visitors {
		o := mqtt.Options{Version: byte(4 + i%2), ClientID: v.id, Username: v.user, Password: v.password}
		o.Will = &mqtt.Message{Topic: "gone", Payload: v.id} // which most may not publish, and which keeps none out
		if c, err := mqtt.TryDial(t, addresses[v.listener], o); err == nil {
			defer c.Close()
			clients[v], byID[v.id] = c, v
			seen[delivery{from: v}]++
			c.SubscribeWith("#", 0, mqtt.Properties{})
			c.SubscribeWith("$app/#", 0, mqtt.Properties{})
		}
	}
	for v, c := range clients {
		for _, topic := range topics {
			c.Send(c.Packet(mqtt.Message{Topic: topic, Payload: v.id}))
		}
		c.PublishMessage(mqtt.Message{Topic: topics[0], Payload: v.id, QoS: 1}) // a refusal must not disconnect
	}
	for v, c := range clients {
		for range c.Sync() {
			m := c.Next()
			seen[delivery{byID[m.Payload], v, m.Topic}]++
		}
	}
	return seen
}

var listenerPort = regexp.MustCompile(`(address: "127.0.0.1):\d+`)

// compare requires that Attesa delivers what Mosquitto does, and no more. It may
// deliver less only where a note names a line that explains it.
func compare(t *testing.T, given files, visitors []visitor, topics []string) (arrived, lost int) {
	t.Helper()
	m, addresses := peers.StartMosquittoFrom(t, given)
	defer m.Kill()
	result, err := mosquitto.Import(m.File("mosquitto.conf"), "")
	check(t, err)
	yaml, notes := result.YAML, result.Notes
	b := testbed.Start(t, listenerPort.ReplaceAllString(yaml, "$1:0")+"log: {level: error}\n")
	defer b.Stop()
	var ours []string
	for _, address := range b.Addrs() {
		ours = append(ours, address.String())
	}

	want, got := visit(t, addresses, visitors, topics), visit(t, ours, visitors, topics)
	var faults []string
	for d, n := range got {
		if n > want[d] {
			faults = append(faults, fmt.Sprintf("only Attesa has %+v", d))
		}
	}
	for d, n := range want {
		if got[d] >= n {
			continue
		}
		lost++
		if !slices.ContainsFunc(notes, func(n mosquitto.Note) bool { return explains(t, n, d) }) {
			faults = append(faults, fmt.Sprintf("only Mosquitto has %+v", d))
		}
	}
	if faults != nil {
		t.Fatalf("%s\n\n%s\n%v\n%s", strings.Join(faults[:min(len(faults), 5)], "\n"), given["acl"], notes, yaml)
	}
	return len(got), lost
}

var (
	ruleTopic    = regexp.MustCompile(`^(?:topic|pattern) (?:(?:read|write|readwrite|deny) )?(.*)`)
	filledInWith = regexp.MustCompile(`[^/]*%[uc][^/]*`)
)

// explains reports whether a note is about an ACL line that covers d's topic.
func explains(t *testing.T, n mosquitto.Note, d delivery) bool {
	text, err := os.ReadFile(n.File)
	check(t, err)
	rule := ruleTopic.FindStringSubmatch(strings.Split(string(text), "\n")[n.Line-1])
	if rule == nil || d.topic == "" {
		return false
	}
	f, err := class.FromTopicFilter(filledInWith.ReplaceAllString(rule[1], "+"))
	check(t, err)
	c, err := class.FromTopic(d.topic)
	check(t, err)
	return f.Matches(c)
}

const (
	quiet     = "set_tcp_nodelay true\nconnection_messages false\n"
	passwords = "ann:" + hash7 + "\nbob:" + hash6 + "\n"
)

func TestRealisticSitesDeliverWhatMosquittoDoes(t *testing.T) {
	ann := visitor{0, "ann", "secret", "phone"}
	bob := visitor{0, "bob", "secret", "plug7"}
	nobody := visitor{id: "script"}
	strangers := []visitor{{0, "ann", "wrong", "guess"}, {0, "eve", "secret", "eve"}}
	topics := strings.Split(
		"one,one/two,tele/ann/SENSOR,tele/bob/SENSOR,tele/bob,cmnd/bob/POWER,cmnd/safety/off,"+
			"shellies/shelly-plug7/relay,"+
			"shellies/shelly-phone/relay,living "+
			"room/lamp,spBv1.0/plant/NDATA/n1,spBv1/0/plant,/lead,a//b,star/*,star/x,caffè/1,$app/x", ",")
	for name, c := range map[string]struct {
		given    files
		visitors []visitor
	}{
		"passwords alone": {files{
			"mosquitto.conf": "listener {port1} 127.0.0.1\npassword_file {dir}/passwords\n",
		}, append(strangers, ann, bob, nobody)},
		"a home, with guests": {files{
			"mosquitto.conf":     "include_dir conf.d\n",
			"conf.d/local.conf":  "listener {port1} 127.0.0.1\r\nallow_anonymous true\r\n",
			"conf.d/rights.conf": "# who\npassword_file passwords\nacl_file acl\n",
			"acl": "topic read tele/#\r\ntopic one\r\n\r\nuser ann\r\n" +
				"topic #\r\ntopic $app/#\r\ntopic deny cmnd/safety/#\r\n\r\n" +
				"user bob\r\ntopic read living room/+\r\ntopic read $app/x\r\ntopic star/*\r\n" +
				"topic read caffè/#\r\ntopic read /lead\r\ntopic write a//b\r\n",
		}, append(strangers, ann, bob, nobody)},
		"a fleet, by patterns": {files{
			"mosquitto.conf": "listener {port1} 127.0.0.1\n" +
				"allow_anonymous true\npassword_file passwords\nacl_file acl\n",
			"acl": "pattern write tele/%u/#\npattern read cmnd/#\n" +
				"pattern deny cmnd/safety/#\npattern shellies/shelly-%c/#\n" +
				"user ann\ntopic readwrite #\nuser bob\ntopic write spBv1.0/plant/#\n",
		}, []visitor{ann, bob, nobody, {0, "bob", "secret", "spare"}}},
		"an open door for local scripts": {files{
			"mosquitto.conf": "per_listener_settings true\n" +
				"listener {port1} 127.0.0.1\npassword_file passwords\nacl_file acl\n" +
				"listener {port2} 127.0.0.1\nallow_anonymous true\n",
			"acl": "pattern tele/%u/#\npattern read cmnd/#\npattern deny cmnd/safety/#\n",
		}, []visitor{ann, bob, nobody, {listener: 1, id: "cron"}}},
		"open to all": {files{
			"mosquitto.conf": "listener {port1} 127.0.0.1\nallow_anonymous true\n",
		}, append(strangers, ann, nobody)},
	} {
		t.Run(name, func(t *testing.T) {
			given := maps.Clone(c.given)
			given["passwords"], given["mosquitto.conf"] = passwords, quiet+given["mosquitto.conf"]
			topics := topics
			if !strings.Contains(given["acl"], "$app") {
				topics = topics[:len(topics)-1] // "*" leaves out what is under "$"
			}
			if arrived, lost := compare(t, given, c.visitors, topics); arrived <= len(c.visitors) || lost > 0 {
				t.Errorf("%d arrived, and %d were lost", arrived, lost)
			}
		})
	}
}

func randomACL(seed uint64) string {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(words ...string) string { return words[r.IntN(len(words))] }
	var acl strings.Builder
	for range 4 + r.IntN(14) {
		kind := pick("topic", "topic", "pattern", "pattern", "user")
		levels := []string{"a", "a", "ann", "x-bob", "+", "+", "+", "b c"}
		if kind == "user" {
			fmt.Fprintln(&acl, "user", pick("ann", "bob", "ann", "bob", "gone"))
			continue
		}
		if kind == "pattern" || r.IntN(10) == 0 {
			levels = append(levels, "%u", "%c", "x-%u")
		}
		var topic []string
		for range r.IntN(3) {
			topic = append(topic, pick(levels...))
		}
		if len(topic) == 0 || r.IntN(2) == 0 {
			topic = append(topic, "#")
		}
		fmt.Fprintln(&acl, kind, pick("read", "write", "readwrite", "readwrite", "read", "write", "readwrite", "deny"),
			strings.Join(topic, "/"))
	}
	return acl.String()
}

func TestRandomACLsDeliverWhatMosquittoDoes(t *testing.T) {
	visitors := []visitor{
		{0, "ann", "secret", "a"},
		{0, "ann", "secret", "x-bob"},
		{0, "bob", "secret", "ann"},
		{id: "b c"},
		{id: "other"},
	}
	var topics []string
	levels := []string{"a", "ann", "bob", "x-bob", "b c", "%u"}
	for _, first := range levels {
		topics = append(topics, first, first+"/", first+"/a/ann")
		for _, second := range levels {
			topics = append(topics, first+"/"+second)
		}
	}
	var arrivals, exact int
	for seed := range uint64(*randomACLs) {
		arrived, lost := compare(t, files{
			"mosquitto.conf": quiet + "listener {port1} 127.0.0.1\n" +
				"allow_anonymous true\npassword_file passwords\nacl_file acl\n",
			"passwords": passwords,
			"acl":       randomACL(seed),
		}, visitors, topics)
		arrivals += arrived
		if lost == 0 {
			exact++
		}
	}
	t.Logf("%d deliveries; %d of %d files lost none", arrivals, exact, *randomACLs)
	if arrivals < 50**randomACLs || exact < *randomACLs/2 {
		t.Error("that is too few to show anything")
	}
}
