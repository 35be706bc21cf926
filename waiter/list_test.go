package waiter_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// An inspector arms waits and looks at them, over MQTT.
type inspector struct {
	*mqtt.Client
	t       testing.TB
	replyTo string
}

func newInspector(t testing.TB, b *testbed.Broker, user string) inspector {
	i := inspector{
		b.Dial(mqtt.Options{Username: user, Password: user}), t, b.Config.Waiter.Prefix.ReplyTopic(user, "me"),
	}
	i.Subscribe(i.replyTo+"/answers", 1)
	return i
}

// inspectedUsers has an admin and two others. Each password is the name.
func inspectedUsers() string {
	return fmt.Sprintf(`users:
  - {name: ann, password_hash: %q, publish: [plant], receive: [plant.public]}
  - {name: bob, password_hash: %q, publish: [plant], receive: [plant]}
  - {name: boss, password_hash: %q, admin: true}`, testbed.Hash("ann"), testbed.Hash("bob"), testbed.Hash("boss"))
}

// arm sends a wait whose replies nobody reads.
func (i inspector) arm(fields string) {
	i.Publish("attesa/wait", fmt.Sprintf(`{"reply_to":%q,%s}`, i.replyTo, fields))
}

func (i inspector) ask(op, fields string) jsonpath.Result {
	i.Publish("attesa/"+op, strings.TrimSuffix(fmt.Sprintf(`{"reply_to":"%s/answers",%s`, i.replyTo, fields), ",")+"}")
	return jsonpath.Parse(i.Next().Payload)
}

func (i inspector) expect(op, fields, path, want string) {
	i.t.Helper()
	if answer := i.ask(op, fields); answer.Get(path).String() != want {
		i.t.Errorf("%s {%s}: %s is %s, want %s, in %.900s", op, fields, path, answer.Get(path), want, answer.Raw)
	}
}

// armMany arms n waits that last, and writes the number of each into fields.
func armMany(t testing.TB, w *waiter.Waiter, n int, fields string) {
	shared := w.NewSharedClient("")
	for i := range n {
		request := `{"reply_to":"attesa/reply/many",` + strings.ReplaceAll(fields, "NUMBER", fmt.Sprint(i)) + "}"
		if answer, _ := w.Call(shared, link.Request{Op: wire.OpWait, Payload: []byte(request)}); answer.Error != nil {
			t.Fatal(answer.Error)
		}
	}
}

func TestListDescribesEachKindOfWait(t *testing.T) {
	i := newInspector(t, testbed.Start(t, fmt.Sprintf("data_dir: %q", t.TempDir())), "")
	i.expect("list", `"id":"q"`, "", `{"id":"q","status":"done","waits":[],`+
		`"service":{"mode":"embedded","ready":true,"store":"ok","pending":0}}`)
	i.arm(`"id":"a","message_class":["wkf","site/+"],` +
		`"where":{"n":{"gt":1}},"retained":true,"timeout":"1h","durable":true`)
	i.arm(`"all_of":[{"name":"left","message_class":"arm.left"},{"message_class":"arm.right"}]`)
	i.arm(`"barrier":"shift.start","parties":3`)
	i.arm(`"any_of":[{"message_class":"tick"}],"follow":true`)
	i.arm(`"id":"stored","message_class":"arm","durable":true`)
	i.Publish("arm/left", "")

	const shown = "waits.#.{id,reply_to,mode,conditions,barrier,parties,arrived,follow,durable}"
	i.expect("list", ``, shown, `[`+
		`{"id":"a","reply_to":"attesa/reply/me","mode":"single","conditions":[{"message_class":["wkf",`+
		`"site/+"],"where":{"n":{"gt":1}},"retained":true}],"durable":true},`+
		`{"reply_to":"attesa/reply/me","mode":"all_of","conditions":[{"name":"left",`+
		`"message_class":["arm.left"],"met":true},{"name":"1","message_class":["arm.right"]}]},`+
		`{"reply_to":"attesa/reply/me","mode":"barrier","barrier":"shift.start","parties":3,"arrived":1},`+
		`{"reply_to":"attesa/reply/me","mode":"any_of",`+
		`"conditions":[{"name":"0","message_class":["tick"]}],"follow":true}]`)
	waits := i.ask("list", ``).Get("waits")
	if total := waits.Get("0.age").Num + waits.Get("0.left").Num; total < 3599.99 ||
		total > 3600.01 || waits.Get("1.left").Exists() {
		t.Errorf("age and time left are wrong in %s", waits)
	}
	for filter, modes := range map[string]string{
		`"wkf.order"`:    `["single"]`,
		`"*.right"`:      `["single","all_of","any_of"]`,
		`"shift"`:        `["barrier"]`,
		`["arm","tick"]`: `[]`,
		`"wkflow"`:       `[]`,
	} {
		i.expect("list", `"message_class":`+filter, "waits.#.mode", modes)
	}
	i.expect("list", `"message_class":"a.#"`, "error.code", "bad_filter")
	i.expect("list", `"cursor":"x"`, "error.code", "bad_request")
	i.expect("list", `"cursor":"2147483647"`, "waits", "[]")
}

func TestListShowsOthersWaitsOnlyToAnAdmin(t *testing.T) {
	b := testbed.Start(t, inspectedUsers())
	ann := newInspector(t, b, "ann")
	bob := newInspector(t, b, "bob")
	boss := newInspector(t, b, "boss")
	bob.arm(`"message_class":"plant"`)
	ann.arm(`"message_class":"plant"`)
	ann.expect("list", ``, "[waits.#.user,service.pending]", `[["ann"]]`)
	boss.expect("list", ``, "[waits.#.user,service.pending]", `[["bob","ann"],2]`)
}

func TestPagesShowEachLastingWaitOnceAndAreBounded(t *testing.T) {
	const lasting = 1500
	b := testbed.Start(t, "")
	i, seen := newInspector(t, b, ""), map[string]int{}
	armMany(t, b.Waiter().Waiter, 300, `"message_class":"brief"`)
	armMany(t, b.Waiter().Waiter, lasting,
		`"id":"NUMBER","message_class":"job","where":{"a":"`+strings.Repeat("x", 400)+`"}`)
	for cursor, more := "", true; more; more = cursor != "" {
		page := i.ask("list", fmt.Sprintf(`"limit":5000,"cursor":%q`, cursor))
		if size := len(page.Get("waits").Raw); size > wire.MaxPageBytes+len("[]") {
			t.Errorf("a page has %d bytes", size)
		}
		for _, id := range page.Get("waits.#.id").Array() {
			seen[id.Str]++
		}
		cursor = page.Get("next").Str
		i.Publish("brief", "")
		armMany(t, b.Waiter().Waiter, 10, `"message_class":"brief"`)
	}
	for n := range lasting {
		if times := seen[fmt.Sprint(n)]; times != 1 {
			t.Fatalf("wait %d was listed %d times", n, times)
		}
	}
	i.expect("list", ``, "waits.#", "100")
}

func TestASearchThatRunsOutOfTimeGoesOnFromItsCursor(t *testing.T) {
	w := testbed.Start(t, "").Waiter().Waiter
	armMany(t, w, 2000, `"id":"NUMBER","message_class":"job.NUMBER"`)
	late, cancel := context.WithCancel(t.Context())
	cancel()
	filter, _ := class.ParseFilter("job.1999")
	request, pages := wire.List{Filters: []class.Filter{filter}, Limit: 10}, 1
	page := w.Inspect("").List(late, request)
	for ; page.Next != "" && len(page.Waits) == 0; pages++ {
		request.Cursor = int(jsonpath.Parse(page.Next).Int())
		page = w.Inspect("").List(late, request)
	}
	if pages < 2 || len(page.Waits) != 1 || page.Waits[0].ID != "1999" {
		t.Errorf("page %d is %+v", pages, page)
	}
}

func BenchmarkSearchOfAMillionWaits(b *testing.B) {
	w := testbed.Start(b, "").Waiter().Waiter
	armMany(b, w, 1_000_000, `"message_class":"job.NUMBER"`)
	filter, _ := class.ParseFilter("job.999999")
	job, _ := class.Parse("job.999999")
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			w.Inspect("").List(b.Context(), wire.List{Filters: []class.Filter{filter}, Limit: 1})
		}
	})
	b.Run("explain", func(b *testing.B) {
		for b.Loop() {
			w.Inspect("").Explain(b.Context(), wire.Explain{Message: wire.Message{Classes: []class.Class{job}}})
		}
	})
}

func armAs(t testing.TB, w *waiter.Waiter, user, fields string) {
	request := fmt.Sprintf(`{"reply_to":"attesa/reply/%s",%s}`, user, fields)
	if answer, _ := w.Call(w.NewSharedClient(user),
		link.Request{Op: wire.OpWait, Payload: []byte(request)}); answer.Error != nil {
		t.Fatal(answer.Error)
	}
}
