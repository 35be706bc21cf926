package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestConsoleShowsAValueAsItWasSent(t *testing.T) {
	b, s := visit(t, "")
	for _, payload := range []string{
		`<b>Tom & Jerry</b>`, `{"a":"é"}`, `["<a>","b"]`, "\xff\x00", strings.Repeat("long ", 100),
	} {
		s.armed(`"message_class":"show"`)
		s.post("/v1/publish?topic=show", payload).has(`{"matched":1}`)
	}
	b.shows("#outcomes", `show <b>Tom & Jerry</b> after`, `show {"a":"é"} after`,
		`show ["<a>","b"] after`, "show base64 /wA= after", "… after")
	b.expect(`document.querySelectorAll("#outcomes .value *").length`, "0")
}

func TestConsoleRowsNameWhatTheWaitWasAbout(t *testing.T) {
	b, s := visit(t, "")
	const each = `"all_of":[{"message_class":"a.ready","retained":true},{"message_class":"b.ready"}]`
	const failOn = `"any_of":[{"name":"lost","failure":true,` +
		`"message_class":"job.failed"},{"name":"job.done","message_class":"job.done"}]`
	s.post("/v1/publish?topic=a/ready&retain=true", "one").code(200)
	s.armed(`"id":"late","timeout":"50ms",` + each).has(`{"missing":["1"]}`)
	s.armed(`"id":"slow","timeout":"1ms",` + failOn).has(`{"status":"timeout"}`)
	s.armed(`"id":"both",` + each)
	s.armed(`"id":"second","message_class":"site"`)
	s.post("/v1/publish?message_class=b.ready&message_class=site.milan", "two").has(`{"matched":2}`)
	s.armed(`"id":"deploy",` + failOn)
	b.shows("#outcomes", "timeout late b.ready", "timeout slow job.done",
		"matched both a.ready one b.ready two", "matched second site.milan two")
	b.shows("#tree", "job.done 1 deploy job.done fails on job.failed")
	b.try("job.failed", "", "explain")
	b.shows("#answer", "would end as a failure")
	b.click("#publish")
	b.shows("#outcomes", "failed deploy job.failed")
}

func TestConsoleFitsAPhoneAndALaptop(t *testing.T) {
	b, s := visit(t, "")
	deep := "site"
	for range 12 {
		deep += ".level"
		s.armed(`"id":"` + deep + `","barrier":"` + deep + `","parties":1000,"timeout":"1h"`)
	}
	s.armed(`"id":"door","message_class":"door","where":{"contact":false}`)
	s.armed(`"message_class":"never","timeout":"1ms"`)
	b.shows("#tree", "site.level 12", "door 1")
	b.shows("#outcomes", "timeout")

	b.typeIn("subject", "door\r")
	b.shows("#answer", "Near misses", "contact")
	b.expect(`scrollY === 0 && document.getElementById("answer").getBoundingClientRect().bottom <= innerHeight`, "true")
	b.look("deep")

	b.do(chromedp.EmulateViewport(phone, height))
	b.expect(`[...document.querySelectorAll(".wait")].filter((row) => {
		const [a, b] = [row.querySelector(".badge"), row.querySelector(".clock")].map((e) => e?.getBoundingClientRect());
		return a && (a.right > innerWidth || a.right > b.left && a.left < b.right && a.bottom > b.top && a.top < b.bottom);
	}).length`, "0")

	const place = `(({top, bottom}) => [top + scrollY, ` +
		`bottom + scrollY].map(Math.round).join(" "))(document.activeElement.getBoundingClientRect())`
	b.do(chromedp.Focus("#tab-waits"))
	for lastTop := 0; b.eval(`document.activeElement.id`) != "retain"; {
		b.do(chromedp.KeyEvent("\t"))
		var top, bottom int
		_, err := fmt.Sscan(b.eval(place), &top, &bottom)
		must(t, err)
		if bottom <= lastTop {
			t.Fatalf("Tab goes back up the page, to %s", b.eval(`document.activeElement.outerHTML`))
		}
		lastTop = top
	}
}
