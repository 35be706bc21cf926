package web_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// fill arms n waits of a user, without the cost of a connection.
func (s site) fill(user string, n int, fields func(i int) string) {
	client := s.waiter.NewSharedClient(user)
	topic := s.waiter.Settings().Prefix.ReplyTopic(user, "many")
	for i := range n {
		s.waiter.Handle(client, link.Request{
			Op:            wire.OpWait,
			ResponseTopic: topic,
			Payload:       []byte("{" + fields(i) + "}"),
		})
	}
}

func (s site) view(fields string) *response {
	return s.post("/console/view", `{"tab":"waits",`+fields+`}`).code(200)
}

func (s site) refOf(search string) string {
	s.t.Helper()
	return s.view(`"search":"` + search + `"`).line().Get("entries.0.branch.entries.0.ref").Raw
}

func TestPagingShowsEachEntryOnceAndInOrder(t *testing.T) {
	s := start(t, "")
	s.fill("", 70, func(i int) string { return fmt.Sprintf(`"message_class":"job.%d.done"`, 69-i) })
	s.fill("", 60, func(i int) string { return fmt.Sprintf(`"id":"w%d","message_class":"job"`, i) })
	var got, want []string
	for page := range 3 {
		branch := s.view(fmt.Sprintf(`"folds":{"job":{"chosen":true,"open":true,"page":%d}}`, page)).line().Get(
			"entries.0.branch")
		for _, e := range branch.Get("entries").Array() {
			got = append(got, e.Get("wait.id").Str+e.Get("branch.label").Str)
		}
	}
	for i := range 60 {
		want = append(want, fmt.Sprintf("w%d", i))
	}
	for i := range 70 {
		want = append(want, fmt.Sprintf(".%d.done", i))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	s.view(`"page":-1,"folds":{"job":{"chosen":true,` +
		`"open":true,"page":99}}`).has(`{"entries.0.branch.paging":{"page":2,"from":100,"to":130,"total":130}}`)
}

func TestASearchFindsAnyPartOfAClassAnIDOrATest(t *testing.T) {
	s := start(t, "")
	s.armed(`"id":"Front-7","message_class":"zigbee2mqtt.door","where":{"contact":false}`)
	s.armed(`"id":"wash","any_of":[{"message_class":"a"},{"message_class":"tele/+/SENSOR",` +
		`"where":{"ENERGY.Power":{"lt":5},"tag":"R&D"},"from":{"running":true}}]`)
	s.armed(`"id":"press","barrier":"shift.start","parties":2`)
	for search, found := range map[string]int{
		"":                   3,
		"DOOR":               1,
		"bee2":               1,
		"mqtt/door":          1,
		"ont-7":              1,
		"contact=false":      1,
		`{"contact":false}`:  1,
		"contact=true":       0,
		"Power > 5":          0,
		"power=5":            0,
		"running=true":       1,
		"barrier":            1,
		"Power < 5":          1,
		"r&d":                1,
		"running":            1,
		"tele/washer/SENSOR": 1,
		"zigbee2mqtt.*":      1,
		"shift/st":           1,
		"door wash":          0,
		"=":                  0,
		"site.#":             0,
	} {
		if got := s.view(fmt.Sprintf(`"search":%q`, search)).line(); got.Get("found").Int() != int64(found) ||
			got.Get("pending").Int() != 3 {
			t.Errorf("%q finds %s of %s, want %d of 3", search, got.Get("found"), got.Get("pending"), found)
		}
	}
}

func TestTheConsoleCancelsOnlyTheWaitThatWasShown(t *testing.T) {
	s := start(t, fmt.Sprintf("data_dir: %q", t.TempDir()))
	device := s.broker.Dial(mqtt.Options{})
	device.Subscribe("attesa/reply/d", 1)
	for _, class := range []string{"door", "window"} {
		device.Publish("attesa/wait", `{"message_class":"`+class+`","reply_to":"attesa/reply/d"}`)
	}
	door := s.refOf("door")
	s.post("/console/cancel", `{"ref":`+door+`}`).has(`{"cancelled":true}`)
	device.Expect("cancelled")
	const durable = `"id":"order-42","message_class":"order","durable":true`
	wait := s.armed(durable) // in the same slot
	s.post("/console/cancel", `{"ref":`+door+`}`).has(`{"cancelled":false}`)
	s.awaitPending(2)

	order := s.refOf("order")
	s.post("/console/cancel", `{"kept":true,"ref":`+order+`}`).has(`{"cancelled":false}`)
	s.post("/v1/publish?message_class=order", "ok").code(200)
	wait.has(`{"status":"matched"}`)
	s.post("/console/cancel", `{"ref":`+order+`}`).has(`{"cancelled":false}`)
	s.post("/v1/wait", "{"+durable+"}").has(`{"value":["ok"]}`)
	s.post("/console/cancel", `{"ref":"-1@0@0"}`).has(`{"cancelled":false}`)
	s.post("/console/cancel", `{"ref":"door"}`).rejected(400, "bad_request", "cannot be read")
}

func TestTheConsolesRoutesFollowTheGrants(t *testing.T) {
	s := start(t, fmt.Sprintf("data_dir: %q\n", t.TempDir())+users("secret"))
	gw1, boss, guest := s.as("gw1"), s.as("boss"), s.as("guest")
	gw1.armed(`"id":"a","message_class":"plant.door"`)
	gw1.armed(`"id":"b","message_class":"plant.recipe","durable":true`)
	gw1.post("/v1/publish?message_class=plant.recipe", "saffron").code(200)

	const uncollected = `"tab":"uncollected"`
	guest.view(`"search":"a"`).has(`{"pending":0,"kept":0,"found":0,"entries":null}`)
	guest.view(uncollected).has(`{"kept_rows":null}`)
	gw1.view(uncollected).has(`{"kept":1,"kept_rows.0.subjects.0.value":["saffron"]}`)
	boss.view(uncollected).has(`{"kept_rows.0.subjects":[{"filter":"plant.recipe","hidden":true}]}`)
	guest.post("/console/cancel", `{"ref":`+boss.refOf("door")+`}`).has(`{"cancelled":false}`)
	guest.post("/console/cancel", `{"kept":true,"ref":`+boss.view(uncollected).line().Get("kept_rows.0.ref").Raw+
		`}`).has(`{"cancelled":false}`)
	guest.post("/console/explain", `{"to":"plant/door"}`).has(`{"considered":0}`)
	for _, to := range []string{"plant/door", "plant.door", "plant.door, plant.x"} {
		guest.post("/console/publish", `{"to":"`+to+`"}`).rejected(403, "not_authorized", "plant")
	}
	boss.post("/console/cancel", `{"ref":`+boss.refOf("door")+`}`).has(`{"cancelled":true}`)
}

func BenchmarkViewOf100000Waits(b *testing.B) {
	s := start(b, "")
	s.fill("", 100_000, func(i int) string {
		return fmt.Sprintf(`"id":"job-%d","message_class":"plant.line%d.%[1]d","where":{"n":%[1]d},"timeout":"10h"`,
			i, i%5)
	})
	for name, fields := range map[string]string{
		"folded":   `"page":0`,
		"unfolded": `"folds":{"plant.line0":{"chosen":true,"open":true}}`,
		"searched": `"search":"job-4711"`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.view(fields).has(`{"pending":100000}`)
			}
		})
	}
}
