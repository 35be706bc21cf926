package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/attesa-mqtt/attesa/internal/testbed/mqtt"
)

func TestConsole(t *testing.T) {
	shared := openBrowser(t) // starting it is the slow part
	for name, test := range map[string]func(browser){
		"guides a newcomer to a first match":     consoleGuides,
		"shows waits as a tree":                  consoleShowsATree,
		"keeps markup as text":                   consoleKeepsText,
		"copes with many waits":                  consoleCopes,
		"works for a user":                       consoleWorksForAUser,
		"is closed to pages of unlisted origins": consoleIsClosed,
	} {
		t.Run(name, func(t *testing.T) {
			b := browser{t, shared.ctx}
			test(b)
			b.do(chromedp.Navigate("about:blank"))
		})
	}
}

func (b browser) visit(yaml string) site {
	s := start(b.t, yaml)
	b.failOnComplaints()
	b.do(chromedp.Navigate(s.url))
	b.shows("#health", "Live")
	return s
}

func consoleGuides(b browser) {
	s := b.visit("")
	b.shows("#no-waits", "Nobody is waiting", "curl "+s.url+"/v1/wait")
	b.look("empty")
	wait := s.post("/v1/wait", strings.Split(b.eval(`document.getElementById("curl").textContent`), "'")[1])
	b.shows("#tree", "wkf.order 1", "4m 5")

	b.typeIn("subject", "wkflow.order\r")
	b.shows("#answer", "It would match 0 of 1 pending wait", `"wkflow" is not "wkf"`)
	b.typeIn("subject", "wkf/order\r")
	b.shows("#answer", "classes are written with dots")
	b.typeIn("subject", "wkf.order.approved, site.milan\t42\rok\t\r")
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

func consoleShowsATree(b browser) {
	s := b.visit(fmt.Sprintf("data_dir: %q", b.t.TempDir()))
	s.armed(`"id":"pallet-17","message_class":"plant.line2.pallet","timeout":"20ms"`).has(`{"status":"timeout"}`)
	for _, fields := range []string{
		`"id":"order-41","message_class":"wkf.order"`,
		`"id":"order-42","message_class":["wkf.order.approved","site.milan"],"timeout":"48h","durable":true`,
		`"id":"cool-down","message_class":"plant.line1.oven","where":{"temp":{"lt":60}},"timeout":"10m"`,
		`"id":"roll-call","all_of":[{"message_class":"plant.line1.ready"},{"message_class":"plant.line2.ready"}],"timeout":"5m"`,
		`"id":"press-3","barrier":"shift.start","parties":3`,
	} {
		s.armed(fields)
	}
	s.post("/v1/publish?message_class=wkf.order.shipped", `["41","ok"]`).code(200)
	s.post("/v1/publish?message_class=plant.line1.ready", "").code(200)
	b.shows("#tree", "plant 2 .line1.oven 1 cool-down temp < 60", ".line2.ready 1 roll-call 1 of 2 met",
		"shift.start 1 press-3 barrier: 1 of 3 arrived", "wkf.order.approved 1 order-42 durable and site.milan", "1d 23h left")
	b.shows("#outcomes", "matched order-41", "timeout pallet-17")
	b.do(chromedp.Click("#by-topic"))
	b.typeIn("subject", "plant/line1/oven\t"+`{"temp":182}`+"\t\r")
	b.shows("#answer", "temp is 182, wanted less than 60")
	b.look("busy")

	b.do(chromedp.Focus("#tree summary"), chromedp.KeyEvent("\r"))
	s.armed(`"message_class":"alarm"`)
	b.shows("#tree", "alarm 1", "plant 2 next in 4m")
	b.expect(`document.activeElement.querySelector("code").textContent`, "plant")
	b.expect(`document.getElementById("line-messages").points.length > 0`, "true")

	b.typeIn("filter", "site")
	b.shows("#tree > li:only-child", "order-42")
	b.typeIn("filter", "site.#")
	b.shows("#filter-note", `drop ".#"`)
	b.typeIn("filter", "nothing")
	b.shows("#filter-note", "No pending wait")
}

func consoleKeepsText(b browser) {
	const markup = `<img src=x onerror=alert(1)><i>`
	s, quoted := b.visit(""), `"`+markup+`"`
	s.armed(`"id":` + quoted + `,"message_class":` + quoted)
	s.armed(`"any_of":[{"message_class":` + quoted + `,"where":{` + quoted + `:` + quoted + `,"n":12345678901234567891}}]`)
	s.armed(`"id":"` + strings.Repeat("W", 256) + `","message_class":"/` + strings.Repeat("W", 900) + `/+"`)
	s.armed(`"id":"__proto__","message_class":"__proto__.v1\\.0"`)
	b.shows("#tree", markup+" 2 "+markup, markup+" = "+quoted, "n = 12345678901234567891", `__proto__.v1\.0 1`, "W/+ 1")
	b.typeIn("subject", markup+"\t"+markup+"\t\r")
	b.shows("#answer", "Class "+markup, "Value ["+quoted+"]", markup+" is missing")
	b.do(chromedp.KeyEvent("\t\r"))
	b.shows("#outcomes", markup+" "+markup+" ["+quoted+"]")
	b.expect(`document.querySelectorAll("img[src=x], i").length`, "0")
	b.look("markup")
}

func consoleCopes(b browser) {
	s := b.visit("")
	device := s.broker.Dial(mqtt.Options{})
	for n := range 1200 {
		device.Publish("attesa/wait", fmt.Sprintf(`{"id":"job-%d","message_class":"job.%[1]d","reply_to":"attesa/reply/d"}`, n))
	}
	b.shows("#totals", "Pending waits 1,200")
	b.shows("#filter-note", "the first 1,000 waits")
	b.expect(`document.getElementById("tree").innerText.split(/\s+/).join(" ").trim()`, "job 1,000")
	b.typeIn("filter", "job.1199")
	b.shows("#tree", "job-1199")
}

func consoleWorksForAUser(b browser) {
	s := start(b.t, users("secret"))
	s.as("gw1").armed(`"id":"mine","message_class":"plant"`)
	s.as("boss").armed(`"id":"theirs","message_class":"plant"`)
	b.failOnComplaints()
	b.do(chromedp.Navigate("http://gw1:secret@" + s.Addr().String()))
	b.shows("#tree", "plant 1 mine gw1")
	b.typeIn("subject", "office\t\t\t\r")
	b.shows("#answer", `this user may not publish class "office"`)
}

func consoleIsClosed(b browser) {
	page := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<!doctype html>") }))
		b.t.Cleanup(server.Close)
		return server.URL
	}
	listed, other := page(), page()
	s := start(b.t, "http: {address: 127.0.0.1:0, origins: ["+listed+"]}")
	publish := `fetch("` + s.url + `/v1/publish", {method: "POST", body: '{"message_class":"a"}', %s}).then((r) => r.status, () => "refused")`
	const asJSON = `headers: {"Content-Type": "application/json"}`
	b.do(chromedp.Navigate(other))
	b.expect(fmt.Sprintf(publish, asJSON), "refused")
	b.eval(fmt.Sprintf(publish, `mode: "no-cors"`))
	b.do(chromedp.Navigate(listed))
	b.expect(fmt.Sprintf(publish, asJSON), "200")
	if n := s.waiter.Stats().Messages.Load(); n != 1 {
		b.t.Errorf("%d messages were published, want only the listed page's", n)
	}
}
