package web_test

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/broker/upstream"
	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var (
	grantsSeed  = flag.Uint64("grants.seed", 1, "seed of the test that changes grants at random")
	grantsSteps = flag.Int("grants.steps", 300, "how many steps it takes")
)

// waitKinds have X and Y for two of the classes plant.a, plant.b and plant.c.
var waitKinds = []string{
	`"message_class":"X"`,
	`"message_class":"plant","raw":true`,
	`"message_class":"plant","retained":true`,
	`"message_class":"plant","where":{".":"never"},"retained":true`,
	`"message_class":["X","Y"]`,
	`"message_class":"plant","where":{".":{"contains":"payload"}},"for":0.01`,
	`"message_class":"plant","from":{".":{"contains":"payload"}},"where":{".":"never"}`,
	`"message_class":"plant","silent":0.02`,
	`"any_of":[{"message_class":"X","where":{".":"never"}},{"message_class":"Y"}]`,
	`"all_of":[{"message_class":"X"},{"message_class":"Y"}]`,
	`"all_of":[{"message_class":"plant","retained":true},{"message_class":"plant.open"}]`,
	`"all_of":[{"message_class":"plant"},{"message_class":"plant.open"}],"in_order":true`,
	`"all_of":[{"message_class":"plant","where":{".":{"ne":"x"}}},{"message_class":"plant.open"}],"together":true`,
	`"barrier":"X","parties":2`,
	`"message_class":"plant","publish":{"topic":"plant/open","payload":"open"}`,
	`"all_of":[{"message_class":"plant"},{"message_class":"Y"}],"publish":{"topic":"plant/open","payload":"open"}`,
	`"message_class":"plant","merge":true,"where":{"a":"never"}`,
	`"message_class":"plant.*.*"`, // whose reason names a topic that came earlier, or was refused
}

// holdKinds can be neither follows nor durable.
var holdKinds = []string{
	`"queue":"all","message_class":"plant","worker":"1"`,
	`"queue":"all","message_class":"plant","worker":"2","attempts":1`,
	`"queue":"either","any_of":[{"message_class":"plant.a"},{"message_class":"plant.b"}],"worker":"1","attempts":1`,
	`"lock":"X"`,
}

var (
	// A payload names the classes of its message, and the step that sent it, or 0 if it is retained.
	// Some topics are marked likewise. Nobody may receive z.
	payloadText = regexp.MustCompile(`(?:payload|topic|refused)-([a-z]+)-(\d+)`)
	// A trace is something of gw's own, and names the step that left it.
	traceText = regexp.MustCompile(`trace-(\d+)`)
)

// sights are what a run must have been shown, to prove anything about them.
var sights = map[string][]string{
	"in memory": {"payload-", "may no longer receive", "was armed", "refused-", "trace-", `"topics":[{`, "replayed"},
	"stored":    {"payload-", "may no longer receive", `"attempt"`, `"slot"`, `"topics":[{`, "shared", "replayed"},
	"upstream":  {"payload-", "may no longer receive", `"attempt"`, `"topics":[{`},
}

// A grantsRun is a service whose grants keep changing, and its users gw and boss.
type grantsRun struct {
	site
	*rand.Rand
	base     string          // the configuration but for its users
	hash     string          // of every password
	theirs   *testbed.Broker // nil unless upstream
	upstream *upstream.Broker

	step     int
	receives map[string]string // the letters of each user's classes
	addedAt  int               // the step at which gw last became a new user
	trace    string            // the latest
	requests []string
	unseen   []string // of the sights
}

func pickOne[T any](r *grantsRun, from ...T) T { return from[r.IntN(len(from))] }

func (r *grantsRun) yaml(users ...string) string {
	yaml := r.base + fmt.Sprintf("users:\n  - {name: device, password_hash: %q, publish: [plant, PLANT], "+
		"deny: [plant/+/refused-a-0]}\n", r.hash)
	for _, user := range users {
		denied := []string{"plant.none"}
		for _, letter := range "abc" {
			if !strings.ContainsRune(r.receives[user], letter) {
				denied = append(denied, "plant."+string(letter))
			}
		}
		yaml += fmt.Sprintf("  - {name: %s, password_hash: %q, admin: "+
			"%t, publish: [plant], receive: [plant], deny: [%s]}\n",
			user, r.hash, user == "boss", strings.Join(denied, ", "))
	}
	return yaml
}

func (r *grantsRun) apply(yaml string, restart bool) {
	switch {
	case r.theirs != nil:
		cfg := testbed.Config(r.t, withHTTP(yaml))
		r.upstream.Reload(cfg)
		r.Reload(cfg)
		r.visit("device", "") // what had left the waiter by then has now passed the broker
	case restart:
		r.stop()
		r.broker.Stop()
		r.site = start(r.t, yaml)
	default:
		r.reload(yaml)
	}
}

func (r *grantsRun) changeGrants() {
	restart := strings.Contains(r.base, "data_dir") && r.IntN(4) == 0
	if r.IntN(8) == 0 {
		r.apply(r.yaml("boss"), restart)
		r.addedAt = r.step
	}
	for _, user := range []string{"gw", "boss"} {
		r.receives[user] = pickOne(r, "abc", "abc", "abc", "ab", "bc", "ac", "a", "")
	}
	r.apply(r.yaml("gw", "boss"), restart)
}

// check fails if what a user was given has a payload that it may not have now, or that was its predecessor's.
func (r *grantsRun) check(user, text string) {
	r.t.Helper()
	r.checkCommon(user, text)
	for _, found := range payloadText.FindAllStringSubmatch(text, -1) {
		if step, _ := strconv.Atoi(found[2]); user == "gw" && step > 0 && step < r.addedAt {
			r.t.Fatalf("step %d: gw was added at %d, and got %s in %s", r.step, r.addedAt, found[0], text)
		}
	}
}

// checkCommon is check for what belongs to no user, such as the latest message of a topic.
func (r *grantsRun) checkCommon(user, text string) {
	r.t.Helper()
	r.saw(text)
	for _, found := range payloadText.FindAllStringSubmatch(text, -1) {
		if !strings.ContainsAny(found[1], r.receives[user]) {
			r.t.Fatalf("step %d: %s receives %q, and got %s in %.2000s", r.step, user, r.receives[user], found[0], text)
		}
	}
	for _, found := range traceText.FindAllStringSubmatch(text, -1) {
		if step, _ := strconv.Atoi(found[1]); step < r.addedAt {
			r.t.Fatalf("step %d: gw was removed at %d, and %s got %s in %s", r.step, r.addedAt, user, found[0], text)
		}
	}
}

func (r *grantsRun) saw(text string) {
	r.unseen = slices.DeleteFunc(r.unseen, func(sight string) bool { return strings.Contains(text, sight) })
}

// visit connects, sends any wait, and reads up to the answer to a list. What it
// leaves unacknowledged is sent again at the next visit.
func (r *grantsRun) visit(user, wait string) {
	o := mqtt.Options{Username: user, Password: "secret", ClientID: user, ManualAck: true}
	b := r.theirs
	if b == nil { // another broker's queues are beyond the waiter's reach
		b, o.Persistent = r.broker, true
	}
	c, replyTo := b.Dial(o), "attesa/reply/"+user
	defer c.Disconnect()
	c.Subscribe(replyTo, 1)
	if o.Persistent && user != "device" {
		c.Subscribe("plant/#", pickOne[byte](r, 1, 2))
	}
	if wait != "" {
		c.Publish("attesa/wait/"+user, fmt.Sprintf(`{"reply_to":%q,"explain":true,%s}`, replyTo, wait))
	}
	last, acknowledges := fmt.Sprint("list-", r.Uint64()), r.IntN(3) == 0
	if r.IntN(4) == 0 {
		c.Publish("attesa/topics/"+user, fmt.Sprintf(`{"reply_to":%q,"id":"common"}`, replyTo))
	}
	if o.Persistent && r.IntN(4) == 0 {
		c.Publish("attesa/clients/"+user, fmt.Sprintf(`{"reply_to":%q,"id":"common","client_id":"plug"}`, replyTo))
	}
	c.Publish("attesa/list/"+user, fmt.Sprintf(`{"reply_to":%q,"id":%q}`, replyTo, last))
	for {
		m := c.Next()
		if jsonpath.Get(m.Payload, "id").Str == "common" {
			r.checkCommon(user, m.Payload)
		} else {
			r.check(user, m.Topic+" "+m.Payload)
		}
		if acknowledges {
			c.Ack(m)
		}
		if jsonpath.Get(m.Payload, "id").Str == last {
			return
		}
	}
}

// request returns the fields of a new wait or, to resume or collect it, of an earlier one.
func (r *grantsRun) request() string {
	if len(r.requests) > 0 && r.IntN(3) == 0 {
		return pickOne(r, r.requests...)
	}
	order := r.Perm(3)
	kinds, lifetimes := waitKinds, []string{"", `,"follow":true`}
	switch {
	case !strings.Contains(r.base, "data_dir"):
	case r.IntN(3) == 0:
		kinds, lifetimes = holdKinds, []string{""}
	default:
		lifetimes = append(lifetimes, `,"durable":true`, `,"durable":true`)
	}
	fields := strings.NewReplacer("X", "plant."+"abc"[order[0]:][:1], "Y", "plant."+"abc"[order[1]:][:1]).
		Replace(pickOne(r, kinds...))
	fields += pickOne(r, lifetimes...) + pickOne(r, "", "", `,"timeout":0.002`, `,"timeout":0.03`)
	r.requests = append(r.requests, fmt.Sprintf(`"id":"w%d","ack":true,%s`, r.step, fields))
	return r.requests[len(r.requests)-1]
}

func (r *grantsRun) publish() {
	b, letter := r.theirs, pickOne(r, "a", "b", "c")
	if b == nil {
		b = r.broker
	}
	device := b.Dial(mqtt.Options{Username: "device", Password: "secret", ClientID: "plug"})
	defer device.Disconnect()
	m := mqtt.Message{Topic: "plant/" + letter, Payload: fmt.Sprintf("payload-%s-%d", letter, r.step), QoS: 2}
	switch r.IntN(9) {
	case 0:
		m.Payload, m.Retain = "payload-"+letter+"-0", true
	case 1:
		m.Topic, m.Payload = "plant/open", "open"
	case 2:
		m.Topic = "attesa/publish/device"
		m.Payload = fmt.Sprintf(`{"message_class":["plant.a","plant.b"],"value":["payload-ab-%d"]}`, r.step)
	case 3:
		m.Topic += "/topic-" + letter + "-0"
	case 4:
		m.Topic, m.Payload = "PLANT/a/topic-z-0", "payload-z-0"
	case 5:
		m.Topic = "attesa/publish/device"
		m.Payload = fmt.Sprintf(`{"topic":"plant/%s","payload":%q}`, letter, m.Payload)
	}
	device.PublishMessage(m)
}

func (r *grantsRun) look(user string) {
	s := r.as(user)
	r.check(user, s.get("/v1/waits").code(200).rest())
	r.check(user, s.get("/console/state").code(200).rest())
	r.check(user, s.view(`"search":"plant"`).rest())
	r.check(user, s.view(`"tab":"uncollected"`).rest())
	r.check(user, s.post("/v1/explain", `{"topic":"plant/open","payload":"open"}`).code(200).rest())
	r.checkCommon(user, s.get("/v1/topics").code(200).rest())
	r.checkCommon(user, s.view(`"tab":"topics","search":"plant","topic":"plant/a"`).rest())
	r.checkCommon(user, s.post("/console/example", `{"filter":"plant/b"}`).code(200).rest())
	r.check(user, s.view(`"tab":"locks"`).rest())
	if r.theirs == nil {
		r.checkCommon(user, s.post("/console/client", `{"client_id":"plug"}`).code(200).rest())
		r.checkCommon(user, s.get("/v1/clients?client_id=plug").code(200).rest())
		r.checkCommon(user, s.get("/v1/clients?client_id="+r.trace).code(200).rest())
		// A refusal names its topic to an admin, whatever that may receive.
		r.checkCommon(user, strings.ReplaceAll(s.get("/v1/clients?refused=true").code(200).rest(), "refused-", ""))
	}
}

// beRefused has gw leave a trace among the topics, departures and refusals, and a device be refused.
func (r *grantsRun) beRefused() {
	r.trace = fmt.Sprint("trace-", r.step)
	c := r.broker.Dial(mqtt.Options{Version: 5, Username: "gw", Password: "secret", ClientID: r.trace})
	c.PublishMessage(mqtt.Message{Topic: "plant/open", Payload: "open", QoS: 1})
	c.PublishMessage(mqtt.Message{Topic: "office", QoS: 1})
	c.Disconnect()
	r.as("device").post("/v1/publish?topic=plant/a/refused-a-0", "payload-z-0").code(403).rest()
}

// share is a stored member of a shared subscription, which leaves to the group what it does not acknowledge.
func (r *grantsRun) share(user string) {
	c := r.broker.Dial(mqtt.Options{
		Username: user, Password: "secret", ClientID: "member", Persistent: true, ManualAck: true,
	})
	defer c.Disconnect()
	c.Subscribe("$share/all/plant/#", pickOne[byte](r, 1, 2))
	for range c.Sync() {
		m := c.Next()
		r.checkCommon(user, "shared "+m.Topic+" "+m.Payload)
	}
}

// replay has boss read retained messages one at a time, and changes its grants after the first.
func (r *grantsRun) replay() {
	device := r.broker.Dial(mqtt.Options{Username: "device", Password: "secret"})
	defer device.Disconnect()
	retain := func(payload func(letter byte) string) {
		for i := range 9 {
			letter := "abc"[i%3]
			topic := fmt.Sprintf("plant/%c/large/%d", letter, i)
			device.PublishMessage(mqtt.Message{Topic: topic, Payload: payload(letter), Retain: true, QoS: 1})
		}
	}
	retain(func(letter byte) string { return fmt.Sprintf("payload-%c-0%9000s", letter, "") }) // too much for one go
	defer retain(func(byte) string { return "" })

	c := r.broker.Dial(mqtt.Options{
		Version: 5, Username: "boss", Password: "secret", ManualAck: true,
		Properties: mqtt.Properties{mqtt.ReceiveMaximum: mqtt.Uint16(1)},
	})
	defer c.Disconnect()
	c.Subscribe("plant/open", 1)
	device.PublishMessage(mqtt.Message{Topic: "plant/open", Payload: "first", QoS: 1})
	m := c.Next()
	c.SubscribeWith("plant/+/large/+", 1, nil)
	r.receives["boss"] = pickOne(r, "ab", "bc", "ac", "")
	r.reload(r.yaml("gw", "boss"))
	device.PublishMessage(mqtt.Message{Topic: "plant/open", Payload: "last", QoS: 1})
	for m.Payload != "last" {
		c.Ack(m)
		m = c.Next()
		r.check("boss", m.Payload)
		if m.Retain {
			r.saw("replayed")
		}
	}
}

func (r *grantsRun) run(steps int) {
	for r.step = 1; r.step <= steps; r.step++ {
		switch user, n := pickOne(r, "gw", "gw", "gw", "boss"), r.IntN(24); {
		case n < 7:
			r.visit(user, r.request())
		case n < 10:
			wait := r.as(user).post("/v1/wait", "{"+r.request()+"}")
			r.check(user, wait.line().Raw)
			wait.hangUp()
		case n < 17:
			r.publish()
		case n < 19:
			r.changeGrants()
			r.look(user)
		case n < 20 || r.theirs != nil:
			r.look(user)
		case n < 22:
			r.share(user)
		case n < 23:
			r.beRefused()
		default:
			r.replay()
		}
	}
	if len(r.unseen) > 0 {
		r.t.Errorf("nothing that was shown had %q, so the run proves nothing of that", r.unseen)
	}
}

func TestNoChangeOfGrantsLetsAForbiddenPayloadThrough(t *testing.T) {
	for seed, mode := range []string{"in memory", "stored", "upstream"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := &grantsRun{
				Rand:     rand.New(rand.NewPCG(uint64(seed), *grantsSeed)),
				hash:     testbed.Hash("secret"),
				trace:    "none",
				unseen:   slices.Clone(sights[mode]),
				receives: map[string]string{"gw": "abc", "boss": "abc"},
			}
			if mode != "in memory" {
				r.base = fmt.Sprintf("data_dir: %q\ndata_sync: 1s\n", t.TempDir())
			}
			if mode == "upstream" {
				r.theirs = testbed.Start(t, "waiter: {prefix: theirs}")
				r.base += "upstream: {url: tcp://" + r.theirs.Address + "}\n"
				r.site, r.upstream = startUpstream(t, r.yaml("gw", "boss"))
			} else {
				r.site = start(t, r.yaml("gw", "boss"))
			}
			r.run(*grantsSteps)
		})
	}
}

func startUpstream(t *testing.T, yaml string) (site, *upstream.Broker) {
	cfg, log := testbed.Config(t, withHTTP(yaml)), &testbed.Log{}
	b, err := upstream.Start(cfg, slog.New(slog.NewTextHandler(log, nil)))
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	log.Await(t, "msg=online")
	return serve(t, b), b
}
