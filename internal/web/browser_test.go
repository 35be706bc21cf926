package web_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

const phone, desktop, height = 360, 1280, 800

var screenshots = flag.String("screenshots", "", "write pictures of the console into this `directory`")

// chromium is started once, since that is the slow part. It can reach loopback only.
var chromium = struct {
	start sync.Once
	ctx   context.Context
	err   error
	quit  func()
}{quit: func() {}}

func startChromium(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(mqtt.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("no-proxy-server",
			true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	chromium.ctx, chromium.err, chromium.quit = ctx, chromedp.Do(ctx), func() { closeTab(); quit() }
}

// A browser is one window of Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// openBrowser runs the test beside others, since a page mostly waits for its next refresh.
func openBrowser(t *testing.T) browser {
	path := testbed.Program(t, "chromium")
	t.Parallel()
	chromium.start.Do(func() { startChromium(path) })
	must(t, chromium.err)
	ctx, stop := context.WithTimeout(chromium.ctx, 4*mqtt.Patience)
	ctx, closeWindow := chromedp.NewContext(ctx, chromedp.WithNewWindow(true))
	t.Cleanup(func() { closeWindow(); stop() })
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(desktop, height))
	return b
}

// visit opens the console of a new service without users.
func visit(t *testing.T, yaml string) (browser, site) {
	b := openBrowser(t)
	s := start(t, yaml)
	b.open(s)
	b.shows("#health", "Live")
	return b, s
}

func (b browser) open(s site) {
	b.failOnComplaints()
	b.do(chromedp.Navigate(s.url))
}

// signIn fills the form as a person does.
func (b browser) signIn(user, password string) {
	b.t.Helper()
	b.shows("#sign-in", "Sign in")
	b.typeIn("name", user+"\t"+password+"\r")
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
	text, err := chromedp.Run(b.ctx,
		chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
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
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) `+
		`=> e.checkVisibility()).map((e) => e.innerText).join(" ")`, selector)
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

// click presses what shows first of all that selector finds, with the mouse. If a
// refresh moves that from under the pointer, the click is withheld and aimed again.
func (b browser) click(selector string) {
	b.t.Helper()
	testbed.Eventually(b.t, "a click reaches "+selector, func() bool {
		x, y := b.centre(selector)
		b.eval(fmt.Sprintf(`(window.missed = true, addEventListener("click", (event) => {
			window.missed = !event.target.closest(%q);
			if (missed) event.preventDefault(), event.stopPropagation();
		}, {capture: true, once: true}))`, selector))
		b.do(chromedp.MouseClickXY(x, y))
		missed, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`window.missed === true`))
		return err != nil || !missed // it fails if the click has replaced the page
	})
}

func (b browser) centre(selector string) (x, y float64) {
	b.t.Helper()
	script := fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).slice(0, 1).map((e) => {
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		return (box.x + box.width / 2) + " " + (box.y + box.height / 2);
	})`, selector)
	testbed.Eventually(b.t, selector+" shows", func() bool {
		_, err := fmt.Sscan(b.eval(script), &x, &y)
		return err == nil
	})
	return x, y
}

// press clicks the button of a row.
func (b browser) press(label string) { b.click(`[aria-label="` + label + `"]`) }

// try fills the form, and clicks "explain" or "publish".
func (b browser) try(to, payload, action string) {
	b.t.Helper()
	b.typeIn("subject", to)
	b.typeIn("content", payload)
	b.click("#" + action)
}

// faintBadges lists the badges whose text has less than the contrast of 4.5 that WCAG asks for.
const faintBadges = `[...document.querySelectorAll(".badge")].filter((badge) => {
	if (!badge.checkVisibility()) return false;
	const canvas = (window.pixel ??= new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true}));
	const paint = (colour) => (canvas.fillStyle = colour, canvas.fillRect(0, 0, 1, 1));
	const paintBehind = (e) => e && (paintBehind(e.parentElement), paint(getComputedStyle(e).backgroundColor));
	const linear = (n) => (n <= 10 ? n / 3294 : (n / 269 + 0.0521) ** 2.4);
	const luminance = () => [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) =>
		sum + weight * linear(canvas.getImageData(0, 0, 1, 1).data[i]), 0.05);
	paintBehind(badge);
	const behind = luminance();
	paint(getComputedStyle(badge).color);
	return Math.max(behind / luminance(), luminance() / behind) < 4.5;
}).map((badge) => badge.textContent)`

// look requires that the page fits a phone and a desktop and can be read, and may take its pictures.
func (b browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{phone, desktop} {
		b.do(chromedp.EmulateViewport(width, height))
		b.expect(`[...document.querySelectorAll("html, .card, #rows, #outcomes, `+
			`.about")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.id || e.className || e.tagName)`, "")
		for scheme, background := range map[string]string{"light": "rgb(244, 245, 243)", "dark": "rgb(15, 20, 19)"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			must(b.t, err)
			b.expect(`getComputedStyle(document.body).backgroundColor`, background)
			if width == desktop {
				b.expect(faintBadges, "")
			}
			if *screenshots != "" {
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				must(b.t, err)
				must(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)),
					picture, 0o600))
			}
		}
	}
}
