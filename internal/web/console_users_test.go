package web_test

import (
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func TestConsoleShowsAUserItsOwnAndAnAdminTheOwners(t *testing.T) {
	b := openBrowser(t)
	s := start(t, users("secret"))
	gw1, boss := s.as("gw1"), s.as("boss")
	gw1.armed(`"id":"earlier","message_class":"plant","timeout":"1ms"`).has(`{"status":"timeout"}`)
	s.fill("boss", 500, func(int) string { return `"message_class":"plant.public"` })
	boss.post("/v1/publish?message_class=plant.public", "").has(`{"matched":500}`)
	gw1.armed(`"id":"mine","message_class":"plant"`)
	boss.armed(`"id":"theirs","message_class":"plant"`)

	b.open(s)
	b.signIn("gw1", "secret")
	b.shows("#tree", "plant 1 mine")
	b.shows("#outcomes li:only-child", "timeout earlier")
	b.shows("#totals", "Pending waits yours 1 Messages whole service 1 Matched yours 0 Timed out yours 1")
	b.try("office", "", "publish")
	b.shows("#answer", "may not publish", "office")
	b.look("user")

	b.click("#sign-out")
	b.awaitReload()
	b.signIn("boss", "secret")
	b.shows("#totals", "Pending waits 2 Messages 1 Matched 500 Timed out 1")
	b.shows("#tree", "plant 2 mine gw1")
	b.try("plant.public", "", "explain")
	b.shows("#answer", "mine gw1", "theirs boss")
}

// awaitReload returns once the page holds nothing that the service has said.
func (b browser) awaitReload() {
	b.t.Helper()
	testbed.Eventually(b.t, "the page has loaded again", func() bool {
		fresh, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState `+
			`=== "complete" && `+
			`!!document.getElementById("totals") && document.getElementById("user").textContent === ""`))
		return err == nil && fresh // it fails while the page is replaced
	})
}

func TestConsoleAsksForANewPasswordAndSignsOut(t *testing.T) {
	b := openBrowser(t)
	s := start(t, users("secret"))
	b.open(s)
	b.signIn("gw1", "guess")
	b.shows("#sign-in", "Wrong user name or password.")
	b.look("sign-in")
	b.do(chromedp.KeyEvent("secret\r"))
	b.shows("header", "Live gw1 Sign out")
	b.do(chromedp.Reload())
	b.shows("header", "Live gw1")
	b.expect(`JSON.stringify([sessionStorage, localStorage, document.cookie]).includes("secret")`, "false")

	s.reload(users("pässword"))
	b.shows("#sign-in", "You were signed out: your password has changed")
	b.shows("#health", "Signed out")
	// Longer than the page's pause between two questions.
	b.expect(`new Promise((done) => {
		const since = performance.now();
		const asked = () => performance.getEntriesByType("resource").filter((r) => r.startTime > since);
		setTimeout(() => done(asked().length), 1200);
	})`, "0")
	b.signIn("gw1", "pässword")
	b.shows("header", "Live gw1")

	authorization := "Console " + b.eval(`Object.values(sessionStorage)[0]`)
	s.get("/v1/waits", "Authorization", authorization).code(200)
	b.click("#sign-out")
	b.awaitReload()
	b.shows("#sign-in", "Sign in")
	s.get("/v1/waits", "Authorization", authorization).code(401)
}

func TestConsoleTakesAWallDisplaysPasswordFromItsAddress(t *testing.T) {
	b := openBrowser(t)
	s := start(t, users("50%off:é@"))
	b.failOnComplaints()
	b.do(chromedp.Navigate("http://gw1:50%off:é%40@" + s.Addr().String()))
	b.shows("header", "Live gw1")
	b.expect(`sessionStorage.length`, "0") // so a restart ends nothing

	s.reload(users("changed"))
	b.shows("#sign-in", "The login in this page's address was refused")
	b.signIn("boss", "secret")
	b.awaitUser("boss")
}

// awaitUser waits through the reload that another user's sign-in brings.
func (b browser) awaitUser(name string) {
	b.t.Helper()
	testbed.Eventually(b.t, "the page is "+name+"'s", func() bool {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.getElementById("user").textContent`))
		return err == nil && shown == name // it fails while the page is replaced
	})
}

// A proxy may add the header, and a browser may remember it.
func TestConsoleNeedsNoSignInWhereBasicIsAddedToItsRequests(t *testing.T) {
	b := openBrowser(t)
	s := start(t, users("secret"))
	proxy := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Close = "http", s.Addr().String(), true
			r.Out.SetBasicAuth("gw1", "secret")
		}})
	t.Cleanup(proxy.Close)
	b.do(chromedp.Navigate(proxy.URL))
	b.shows("header", "Live gw1")
	b.try("plant.line1", "", "explain")
	b.shows("#answer", "Class plant.line1")
}
