package testbed

import (
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A Log collects what a server writes. It is safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	text    strings.Builder
	changed chan struct{} // nil unless someone waits
	ended   bool
}

func (l *Log) Write(p []byte) (int, error) {
	l.change(func() { l.text.Write(p) })
	return len(p), nil
}

func (l *Log) end() { l.change(func() { l.ended = true }) }

func (l *Log) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Await waits until the log matches a regular expression, and returns the
// first match with its groups.
func (l *Log) Await(t testing.TB, pattern string) []string {
	t.Helper()
	re, giveUp := regexp.MustCompile(pattern), time.After(mqtt.Patience)
	for ended := false; !ended; {
		l.mu.Lock()
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		text, changed := l.text.String(), l.changed
		ended = l.ended
		l.mu.Unlock()
		if match := re.FindStringSubmatch(text); match != nil {
			return match
		}
		if !ended {
			select {
			case <-changed:
			case <-giveUp:
				ended = true
			}
		}
	}
	t.Fatalf("the log never matched %s:\n%s", pattern, l)
	return nil
}

func (l *Log) showOnFailure(t testing.TB) {
	t.Cleanup(func() {
		if text := l.String(); t.Failed() {
			t.Logf("the server's log ends:\n%s", text[max(0, len(text)-4000):])
		}
	})
}
