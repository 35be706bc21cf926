package where_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/internal/where"
)

// searchers is an index of contains tests, each known by what it looks for.
type searchers struct {
	where.Index[string]
	entries []*where.Entry[string]
}

func (s *searchers) add(t rapid.TB, part string) {
	e := &where.Entry[string]{Value: part}
	s.entries = append(s.entries, e)
	s.Add(e, new(parse(t, fmt.Sprintf(`{".":{"contains":%q}}`, part))))
}

func (s *searchers) removeOldest() {
	s.Remove(s.entries[0])
	s.entries = s.entries[1:]
}

// requireAll fails unless the index finds every entry that text has, each once.
func (s *searchers) requireAll(t rapid.TB, payload *where.Payload, text string) {
	t.Helper()
	visits := map[string]int{}
	s.Find(payload, func(part string) { visits[part]++ })
	for _, e := range s.entries {
		visits[e.Value]--
	}
	for part, surplus := range visits {
		has := strings.Contains(text, part)
		if surplus > 0 || surplus < 0 && has {
			t.Fatalf("%q is visited %+d times too often for %.80q", part, surplus, text)
		}
		if parse(t, fmt.Sprintf(`{".":{"contains":%q}}`, part)).Hold(payload) != has {
			t.Fatalf("%.80q contains %q: want %t", text, part, has)
		}
	}
}

func TestSubstringsAreFoundWhileWaitsComeAndGo(t *testing.T) {
	parts := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 è")), 0, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		var s searchers
		churn := func(added, removed int) {
			for range added {
				s.add(t, parts.Draw(t, "part"))
			}
			for range removed {
				s.removeOldest()
			}
		}
		churn(50, 0)
		for range 3 {
			text := strings.Join(rapid.SliceOf(parts).Draw(t, "text"), "") +
				strings.Repeat("-", pick(t, 0, where.LargePayload))
			payload := where.NewPayload([]byte(text))
			s.Preview(&payload, func(string) {})
			churn(5, 5)
			payload.AnswerPostponed()
			churn(5, 5)
			s.requireAll(t, &payload, text)
		}
		churn(0, len(s.entries))
		if !s.Empty() {
			t.Fatal("the index keeps something")
		}
	})
}

func TestATextThatRepeatsItselfLosesNoSubstring(t *testing.T) {
	var s searchers
	for n := range 100 {
		s.add(t, strings.Repeat("a", n)+"b")
	}
	text := strings.Repeat("a", 5000) + "b"
	s.requireAll(t, new(where.NewPayload([]byte(text))), text)
}

func TestALargeTextIsSearchedWhileTheIndexChanges(t *testing.T) {
	var s searchers
	for n := range 100 {
		s.add(t, fmt.Sprint("job ", n))
	}
	text := strings.Repeat("job 150, job 99, ", 2000)
	payload := where.NewPayload([]byte(text))
	s.Preview(&payload, func(string) {})
	var searching sync.WaitGroup
	searching.Go(func() { payload.AnswerPostponed() })
	for n := range 90 {
		s.add(t, fmt.Sprint("job ", 100+n))
		s.removeOldest()
	}
	searching.Wait()
	s.requireAll(t, &payload, text)
}
