package web_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/broker/upstream"
	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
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
}

// A payload names the classes of its message, and the step that sent it, or 0 if it is retained.
var payloadText = regexp.MustCompile(`payload-([a-c]+)-(\d+)`)

// A grantsRun is a service whose grants keep changing, and its users gw and boss.
type grantsRun struct {
	site
	*rand.Rand
	base     string          // the configuration but for its users
	theirs   *testbed.Broker // nil unless upstream
	upstream *upstream.Broker

	step     int
	receives map[string]string // the letters of each user's classes
	addedAt  int               // the step at which gw last became a new user
	requests []string
	seen     int // payloads
	withheld int // rejections and reasons that say so
}

func pickOne[T any](r *grantsRun, from ...T) T { return from[r.IntN(len(from))] }

func (r *grantsRun) yaml(users ...string) string {
	yaml := r.base + "users:\n  - {name: device, password_hash: \"" + testbed.Hash("secret") + "\", publish: [plant]}\n"
	for _, user := range users {
		denied := []string{"plant.none"}
		for _, letter := range "abc" {
			if !strings.ContainsRune(r.receives[user], letter) {
				denied = append(denied, "plant."+string(letter))
			}
		}
		yaml += fmt.Sprintf("  - {name: %s, password_hash: %q, admin: "+
			"%t, publish: [plant], receive: [plant], deny: [%s]}\n",
			user, testbed.Hash("secret"), user == "boss", strings.Join(denied, ", "))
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

// check fails if what a user was given has a payload that it may not have now.
func (r *grantsRun) check(user, text string) {
	r.t.Helper()
	r.withheld += strings.Count(text, "may no longer receive")
	for _, found := range payloadText.FindAllStringSubmatch(text, -1) {
		r.seen++
		step, _ := strconv.Atoi(found[2])
		if !strings.ContainsAny(found[1], r.receives[user]) {
			r.t.Fatalf("step %d: %s receives %q, and got %s in %s", r.step, user, r.receives[user], found[0], text)
		}
		if user == "gw" && step > 0 && step < r.addedAt {
			r.t.Fatalf("step %d: gw was added at %d, and got %s in %s", r.step, r.addedAt, found[0], text)
		}
	}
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
	c.Publish("attesa/list/"+user, fmt.Sprintf(`{"reply_to":%q,"id":%q}`, replyTo, last))
	for {
		m := c.Next()
		r.check(user, m.Payload)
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
	fields := strings.NewReplacer("X", "plant."+"abc"[order[0]:][:1], "Y", "plant."+"abc"[order[1]:][:1]).
		Replace(pickOne(r, waitKinds...))
	lifetimes := []string{"", `,"follow":true`}
	if strings.Contains(r.base, "data_dir") {
		lifetimes = append(lifetimes, `,"durable":true`, `,"durable":true`)
	}
	fields += pickOne(r, lifetimes...) + pickOne(r, "", "", `,"timeout":0.002`, `,"timeout":0.03`)
	r.requests = append(r.requests, fmt.Sprintf(`"id":"w%d","ack":true,%s`, r.step, fields))
	return r.requests[len(r.requests)-1]
}

func (r *grantsRun) publish() {
	b, letter := r.theirs, pickOne(r, "a", "b", "c")
	if b == nil {
		b = r.broker
	}
	device := b.Dial(mqtt.Options{Username: "device", Password: "secret"})
	defer device.Disconnect()
	m := mqtt.Message{Topic: "plant/" + letter, Payload: fmt.Sprintf("payload-%s-%d", letter, r.step), QoS: 2}
	switch r.IntN(6) {
	case 0:
		m.Payload, m.Retain = "payload-"+letter+"-0", true
	case 1:
		m.Topic, m.Payload = "plant/open", "open"
	case 2:
		m.Topic = "attesa/publish/device"
		m.Payload = fmt.Sprintf(`{"message_class":["plant.a","plant.b"],"value":["payload-ab-%d"]}`, r.step)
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
}

func (r *grantsRun) run(steps int) {
	for r.step = 1; r.step <= steps; r.step++ {
		switch user, n := pickOne(r, "gw", "gw", "gw", "boss"), r.IntN(20); {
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
		default:
			r.look(user)
		}
	}
	if r.seen == 0 || r.withheld == 0 {
		r.t.Errorf("%d payloads were shown and %d withheld, which proves nothing", r.seen, r.withheld)
	}
}

func TestNoChangeOfGrantsLetsAForbiddenPayloadThrough(t *testing.T) {
	for seed, mode := range []string{"in memory", "stored", "upstream"} {
		t.Run(mode, func(t *testing.T) {
			r := &grantsRun{
				Rand:     rand.New(rand.NewPCG(uint64(seed), 1)),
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
			r.run(300)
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
