package web_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestConsoleReleasesAWaitOnADevicesTopicInEitherSpelling(t *testing.T) {
	b, s := visit(t, "")
	subscriber := s.broker.Dial(mqtt.Options{})
	subscriber.Subscribe("zigbee2mqtt/#", 1)
	const fields, payload = `"id":"door","message_class":"zigbee2mqtt.door",` +
		`"where":{"contact":"false"}`, `{"contact":false}`
	for _, to := range []string{"zigbee2mqtt/door", " zigbee2mqtt.door "} {
		wait := s.armed(fields)
		b.try(to, payload, "explain")
		b.shows("#answer", "would end")
		b.click("#publish")
		b.shows("#answer", "Published. It matched 1 wait.")
		wait.has(`{"status":"matched","topic":"zigbee2mqtt/door"}`)
		expectPublish(t, subscriber, "zigbee2mqtt/door", payload)
	}

	wait := s.armed(`"id":"valve","message_class":"plant/valve","where":{"state.open":true}`)
	b.drafts("valve", `{"state":{"open":true}}`)
	b.click("#retain")
	b.click("#publish")
	b.shows("#answer", "Published and retained. It matched 1 wait.")
	wait.has(`{"status":"matched"}`)
	s.post("/v1/wait", `{"message_class":"plant.valve","retained":true}`).has(`{"retained":true}`)

	for id, filters := range map[string]string{"comma": `"home.Lamp, left"`, "two": `["fw/v1.2","site.milan"]`} {
		wait := s.armed(`"id":"` + id + `","message_class":` + filters)
		b.drafts(id, "")
		b.click("#publish")
		wait.has(`{"status":"matched"}`)
	}
}

func TestConsolePublishesOnceForEachPressAndSaysWhatThatDid(t *testing.T) {
	b, s := visit(t, "")
	s.armed(`"message_class":"valve"`)
	b.typeIn("subject", "valve")
	x, y := b.centre("#publish")
	b.do(chromedp.MouseClickXY(x, y))
	b.shows("#answer", "It matched 1 wait.") // a quick service answers between the clicks
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.shows("#answer", "It matched 1 wait.", "A double click")
	b.try("valve", "another", "publish")
	b.shows("#answer", "It matched 0 waits.")
	b.click("#publish")
	b.shows("#answer", "It has now gone out 2 times.")
	if n := s.waiter.Stats().Messages.Load(); n != 3 {
		t.Errorf("%d messages were published, want 3", n)
	}

	s.armed(`"message_class":"valve","follow":true`)
	s.armed(`"all_of":[{"message_class":"valve"},{"message_class":"pump"}]`)
	s.armed(`"message_class":"valve"`)
	b.click("#retain")
	b.try("valve", "", "publish")
	b.shows("#answer", "Published an empty message, which clears the retained one.",
		"It ended 1 wait. 2 waits took it and go on.")
}

func TestConsoleCancelsAWaitAndDiscardsAnOutcome(t *testing.T) {
	b, s := visit(t, withDataDir(t))
	stuck := s.armed(`"id":"stuck","message_class":"door"`)
	const durable = `"id":"order-42","message_class":"order","durable":true`
	order := s.armed(durable)
	b.press("Cancel stuck")
	b.shows("#confirm", "Cancel stuck?", "It waits for door")
	b.look("confirm")
	b.click("#confirm-yes")
	b.shows("#notice", "Cancelled stuck.")
	stuck.has(`{"status":"cancelled"}`)

	b.press("Cancel order-42")
	s.post("/v1/publish?message_class=order", "approved").has(`{"matched":1}`)
	order.has(`{"status":"matched"}`)
	b.click("#confirm-yes")
	b.shows("#notice", "order-42 had already ended, so nothing was cancelled.")

	b.shows("#tab-uncollected", "Uncollected 1")
	b.click("#tab-uncollected")
	b.shows("#uncollected-rows", "matched order-42 order approved expires in")
	b.look("uncollected")
	b.press("Discard the outcome of order-42")
	b.click("#confirm-yes")
	b.shows("#notice", "Discarded the outcome of order-42.")
	b.shows("#no-uncollected", "No outcome")
	s.armed(durable)
}
