package web_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/attesa-mqtt/attesa/internal/testbed"
	"github.com/attesa-mqtt/attesa/internal/testbed/mqtt"
)

var screenshots = flag.String("screenshots", "", "write pictures of the console into this `directory`")

// A browser is Chromium with one tab. It can reach loopback only.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testbed.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(mqtt.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.WithoutCancel(t.Context()), 4*mqtt.Patience)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); stop() })
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1200, 760))
	return b
}

// failOnComplaints fails the test for any error or warning of the page's,
// breaches of the content policy included, except a request that is refused.
func (b browser) failOnComplaints() {
	ctx, stop := context.WithCancel(b.ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type != "debug" && m.Source != "network" {
				b.t.Errorf("the browser says: %s (%s:%d)", m.Text, m.URL, m.Line+1)
			}
		}
	}()
	b.t.Cleanup(func() { stop(); <-done })
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// eval returns, as text, what a script's promise or value comes to.
func (b browser) eval(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	must(b.t, err)
	return text
}

func (b browser) expect(script, want string) {
	b.t.Helper()
	if got := b.eval(script); got != want {
		b.t.Errorf("%s is %q, want %q", script, got, want)
	}
}

// shows waits until an element's visible text, with its white space folded, has each of these.
func (b browser) shows(selector string, texts ...string) {
	b.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText).join(" ")`, selector)
	tick, giveUp := time.Tick(20*time.Millisecond), time.After(mqtt.Patience)
	for _, text := range texts {
		for got := ""; !strings.Contains(got, text); got = strings.Join(strings.Fields(b.eval(script)), " ") {
			select {
			case <-tick:
			case <-giveUp:
				b.t.Fatalf("%s shows %q, want %q", selector, got, text)
			}
		}
	}
}

// typeIn replaces a field's text from the keyboard.
func (b browser) typeIn(id, keys string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(document.getElementById(%q).focus(), document.activeElement.select())`, id))
	b.do(chromedp.KeyEvent("\b" + keys))
}

// look requires that the page fits a desktop and a phone, and may take its pictures.
func (b browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{360, 1200} {
		b.do(chromedp.EmulateViewport(width, 760))
		b.expect(`[...document.querySelectorAll("html, .card, #tree, #outcomes")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.id || e.tagName)`, "")
		for scheme, background := range map[string]string{"light": "rgb(244, 245, 243)", "dark": "rgb(15, 20, 19)"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			must(b.t, err)
			if b.expect(`getComputedStyle(document.body).backgroundColor`, background); *screenshots != "" {
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				must(b.t, err)
				must(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600))
			}
		}
	}
}
