package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func withDataDir(t *testing.T) string { return fmt.Sprintf("data_dir: %q\n", t.TempDir()) }

func TestConsoleGuidesANewcomerToAFirstMatch(t *testing.T) {
	b, s := visit(t, "")
	b.shows("#no-waits", "Nobody is waiting", "curl "+s.url+"/v1/wait")
	b.look("empty")
	wait := s.post("/v1/wait", strings.Split(b.eval(`document.getElementById("curl").textContent`), "'")[1])
	b.shows("#tree", "wkf.order 1", "4m 5")

	b.typeIn("subject", "wkflow.order\r")
	b.shows("#answer", "It would match 0 of 1 pending wait", `"wkflow" is not "wkf"`)
	b.typeIn("subject", "wkf.*\r")
	b.shows("#answer", "a class has no wildcards")
	b.typeIn("subject", "wkf.order.approved, site.milan\t"+`["42","ok"]`+"\t\r")
	b.shows("#answer", "would end")
	s.awaitPending(1)
	b.do(chromedp.KeyEvent("\t\r"))
	b.shows("#answer", "Published. It matched 1 wait.")
	wait.has(`{"value":["42","ok"],"message_class":["wkf.order.approved","site.milan"]}`)
	b.shows("#outcomes", `matched wkf.order.approved ["42","ok"]`)
	b.shows("#totals", "Pending waits 0 Messages 1 Matched 1")
	b.shows("#no-waits", "Nobody is waiting")
	b.expect(`performance.getEntriesByType("resource").filter((r) => !r.name.startsWith(location.origin)).length`, "0")

	s.stop()
	b.shows("#health", "Unreachable")
}

func TestConsoleShowsWaitsAsATree(t *testing.T) {
	b, s := visit(t, withDataDir(t))
	s.armed(`"id":"pallet-17","message_class":"plant.line2.pallet","timeout":"20ms"`).has(`{"status":"timeout"}`)
	for _, fields := range []string{
		`"id":"order-41","message_class":"wkf.order"`,
		`"id":"order-42","message_class":["wkf.order.approved","site.milan"],"timeout":"48h","durable":true`,
		`"id":"cool-down","message_class":"plant.line1.oven","where":{"temp":{"lt":60}},"timeout":"10m"`,
		`"id":"roll-call","all_of":[{"message_class":"plant.line1.ready"},` +
			`{"message_class":"plant.line2.ready"}],"timeout":"5m"`,
		`"id":"press-3","barrier":"shift.start","parties":3`,
	} {
		s.armed(fields)
	}
	s.post("/v1/publish?message_class=wkf.order.shipped", `["41","ok"]`).code(200)
	s.post("/v1/publish?message_class=plant.line1.ready", "").code(200)
	b.shows("#tree", "plant 2 .line1.oven 1 cool-down temp < 60", ".line2.ready 1 roll-call 1 of 2 met",
		"shift.start 1 press-3 barrier: 1 of 3 arrived",
		"wkf.order.approved 1 order-42 durable and site.milan", "1d 23h left")
	b.shows("#outcomes", "matched order-41", "timeout pallet-17")
	b.try("plant/line1/oven", `{"temp":182}`, "explain")
	b.shows("#answer", "temp is 182, wanted less than 60")
	b.look("busy")

	b.do(chromedp.Focus("#tree summary"), chromedp.KeyEvent("\r"))
	s.armed(`"message_class":"alarm"`)
	b.shows("#tree", "alarm 1", "plant 2 next in 4m")
	b.expect(`document.activeElement.querySelector("code").textContent`, "plant")
	b.expect(`document.getElementById("line-messages").points.length > 0`, "true")
}

func TestConsoleSearchesByAnyPartOfAClassAnIDOrATest(t *testing.T) {
	b, s := visit(t, "")
	s.armed(`"id":"front","message_class":"zigbee2mqtt.door"`)
	s.armed(`"id":"order-42","message_class":["wkf.order","site.milan"]`)
	s.armed(`"id":"cool-down","message_class":"oven","where":{"temp":{"lt":60}}`)
	s.armed(`"id":"opens","message_class":"gate","where":{"contact":"false"}`)
	s.armed(`"id":"shuts","message_class":"gate","where":{"contact":true,"tamper":false}`)
	s.armed(`"id":"watchdog","message_class":"pump","silent":"1h"`)
	s.fill("", 60, func(i int) string { return fmt.Sprintf(`"id":"job-1%d","message_class":"job.%[1]d"`, i) })
	s.armed(`"id":"job-1","message_class":"last"`)
	b.shows("#tree", "gate 2 opens")
	b.click("#tree summary") // a fold must not hide a hit
	b.typeIn("filter", "job-1")
	b.shows("#filter-note", "Found 61 of 67")
	b.shows("#tree > li:first-child", "last 1 job-1")
	for search, id := range map[string]string{
		"door": "front", "er-42": "order-42", "temp<60": "cool-down", "contact=false": "opens", "silent": "watchdog",
	} {
		b.typeIn("filter", search)
		b.shows("#tree > li:only-child", id)
		b.shows("#filter-note", "Found 1 of 67")
	}
	b.typeIn("filter", "nothing")
	b.shows("#filter-note", "No pending wait")
	b.shows("#totals", "Pending waits 67")
}

func TestConsoleCountsAndPagesVeryManyWaits(t *testing.T) {
	b := openBrowser(t)
	s := start(t, "limits: {max_waits_per_client: 200000}\n"+users("secret"))
	s.fill("boss", 10, func(int) string { return `"message_class":"plant.line0"` })
	s.fill("gw1", 100_000, func(i int) string {
		return fmt.Sprintf(`"id":"job-%d","message_class":"plant.line%d.%[1]d","timeout":"10h"`, i, i%5)
	})
	s.fill("gw1", 1, func(int) string { return `"id":"urgent","message_class":"plant.line3","timeout":"59m"` })
	b.open(s)
	b.signIn("gw1", "secret")
	b.shows("#totals", "Pending waits yours 100,001")
	b.shows("#tree", "plant 100,001 .line0 20,000 next in 9h", ".line3 20,001 next in 5", ".line4 20,000")

	b.click("#tree ul summary")
	b.shows("#tree", ".0 1 job-0", ".245 1 job-245", "1–50 of 20,000")
	b.press("Next page")
	b.shows("#tree", ".250 1 job-250", "51–100 of 20,000")
	b.press("Last page")
	b.shows("#tree", "job-99995", "19,951–20,000 of 20,000")
	b.look("many")
	b.typeIn("filter", "job-4711")
	b.shows("#filter-note", "Found 11 of 100,001")
	b.shows("#tree", "job-47119")
	b.shows("#totals", "Pending waits yours 100,001")
}

func TestConsoleKeepsMarkupAsText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><i>`
	const quoted = `"` + markup + `"`
	b, s := visit(t, "")
	s.armed(`"id":` + quoted + `,"message_class":` + quoted)
	s.armed(`"any_of":[{"message_class":` + quoted + `,"where":{` + quoted + `:` + quoted +
		`,"n":12345678901234567891}}]`)
	s.armed(`"id":"` + strings.Repeat("W", 256) + `","message_class":"/` + strings.Repeat("W", 900) + `/+"`)
	s.armed(`"id":"__proto__","message_class":"__proto__.v1\\.0"`)
	b.shows("#tree", markup+" 2 "+markup, markup+" = "+quoted, "n = 12345678901234567891", `__proto__.v1\.0 1`, "W/+ 1")
	b.press("Cancel " + markup)
	b.shows("#confirm", "Cancel "+markup+"?")
	b.click("#confirm-no")
	b.try(markup, markup, "explain")
	b.shows("#answer", "Class "+markup, "Value "+markup, markup+" is unreadable")
	b.click("#publish")
	b.shows("#outcomes", markup+" "+markup+" "+markup)
	b.expect(`document.querySelectorAll("img[src=x], i").length`, "0")
	b.look("markup")
}

func TestConsoleIsClosedToPagesOfUnlistedOrigins(t *testing.T) {
	b := openBrowser(t)
	page := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<!doctype html>")
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	listed, other := page(), page()
	s := start(t, "http: {address: 127.0.0.1:0, origins: ["+listed+"]}")
	publish := `fetch("` + s.url + `/v1/publish", {method: "POST", body: ` +
		`'{"message_class":"a"}', %s}).then((r) => r.status, () => "refused")`
	const asJSON = `headers: {"Content-Type": "application/json"}`
	b.do(chromedp.Navigate(other))
	b.expect(fmt.Sprintf(publish, asJSON), "refused")
	b.eval(fmt.Sprintf(publish, `mode: "no-cors"`))
	b.do(chromedp.Navigate(listed))
	b.expect(fmt.Sprintf(publish, asJSON), "200")
	if n := s.waiter.Stats().Messages.Load(); n != 1 {
		t.Errorf("%d messages were published, want only the listed page's", n)
	}
}
