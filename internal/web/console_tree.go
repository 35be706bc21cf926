package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// A branch unfolds by itself with few entries, and folds again with many.
	// The two figures keep one near either from flapping.
	fewEntries  = 12
	manyEntries = pageLength
	// Once an answer is this long, no further branch unfolds: by itself, and at all.
	roomForUnasked = 64 << 10
	roomForAsked   = 512 << 10
)

// A tree files the pending waits by class, or topics by level. Each stands once, under its
// place, so the counts add up. Only the branches that are unfolded are sorted and described.
type tree struct {
	folds    map[string]fold
	ofTopics bool
	describe func(wire.Found) (_ entry, stillThere bool)
	bytes    int
}

// A fold is how a branch is shown now.
type fold struct {
	Open   bool
	Chosen bool // by the reader
	Page   int
}

// An entry is a wait, a topic or a branch.
type entry struct {
	Ref    wire.Ref        `json:"ref,omitzero"`
	Place  string          `json:"place,omitempty"`
	Wait   json.RawMessage `json:"wait,omitempty"`
	Topic  json.RawMessage `json:"topic,omitempty"`
	Label  string          `json:"label,omitempty"` // of a topic: what its branch does not say
	Branch *branch         `json:"branch,omitempty"`
}

type branch struct {
	Path    string       `json:"path"`
	Label   string       `json:"label"` // of its segment, and of those that have nothing else beside them
	Count   int          `json:"count"`
	Soonest wire.Seconds `json:"soonest,omitempty"` // time left, if any wait has a timeout
	Open    bool         `json:"open"`
	Hits    bool         `json:"hits,omitempty"` // of a search, which are never folded
	Entries []entry      `json:"entries,omitempty"`
	Paging  paging       `json:"paging,omitzero"`
}

// page returns the top of the tree or, after a search, a page of its hits.
func (t *tree) page(found []wire.Found, wanted *search.Search, page int) ([]entry, paging) {
	if wanted.Empty() {
		return t.entries(found, 0, page)
	}
	return t.hits(found, page)
}

// hits lists what a search has found, so that no fold hides any of it. Waits stand under their whole places.
func (t *tree) hits(found []wire.Found, page int) (entries []entry, p paging) {
	slices.SortFunc(found, func(a, b wire.Found) int {
		return cmp.Or(wire.ExactFirst(a.Exact, b.Exact), compareNaturally(a.Place, b.Place), a.Compare(b.Ref))
	})
	p = pagingOf(page, len(found))
	var latest *branch
	for _, f := range found[p.From:p.To] {
		e, ok := t.describe(f)
		if !ok {
			continue
		}
		if t.ofTopics {
			entries = append(entries, e)
			continue
		}
		if path := fmt.Sprint(f.Exact, " ", f.Place); latest == nil || latest.Path != path {
			latest = &branch{Path: path, Label: f.Place, Open: true, Hits: true}
			entries = append(entries, entry{Branch: latest})
		}
		latest.Count++
		latest.Entries = append(latest.Entries, e)
	}
	return entries, p
}

// entries returns a page of what stands under a place: first its own waits, the
// oldest first, then its branches. All of found begin with that place, of depth bytes.
func (t *tree) entries(found []wire.Found, depth, page int) (entries []entry, p paging) {
	slices.SortFunc(found, func(a, b wire.Found) int {
		if len(a.Place) == depth && len(b.Place) == depth {
			return a.Compare(b.Ref)
		}
		return compareNaturally(t.segment(a.Place, depth), t.segment(b.Place, depth))
	})
	var starts []int
	for i := range found {
		if s := t.segment(found[i].Place, depth); i == 0 || s == "" || s != t.segment(found[i-1].Place, depth) {
			starts = append(starts, i)
		}
	}
	p = pagingOf(page, len(starts))
	starts = append(starts, len(found))
	for i := p.From; i < p.To; i++ {
		group := found[starts[i]:starts[i+1]]
		first, loneTopic := group[0], t.ofTopics && len(group) == 1
		if len(first.Place) > depth && !loneTopic {
			entries = append(entries, entry{Branch: t.branch(group, depth)})
		} else if e, ok := t.describe(first); ok {
			if t.ofTopics {
				e.Label = first.Place[depth:]
			}
			t.bytes += len(e.Wait) + len(e.Topic)
			entries = append(entries, e)
		}
	}
	return entries, p
}

// branch describes waits that have the same segment at depth.
func (t *tree) branch(found []wire.Found, depth int) *branch {
	place := found[0].Place
	end := depth + len(t.segment(place, depth))
	b := &branch{Path: place[:end], Count: len(found), Soonest: wire.InSeconds(soonest(found))}
	for len(place) > end && t.countEntries(found, end, 2) == 1 {
		end += len(t.segment(place, end))
	}
	b.Label = place[depth:end]
	t.bytes += len(b.Path) + len(b.Label) + 128

	f := t.folds[b.Path]
	switch n := t.countEntries(found, end, manyEntries+1); {
	case f.Chosen:
		b.Open = f.Open && t.bytes < roomForAsked
	case t.bytes < roomForUnasked:
		b.Open = n <= fewEntries || f.Open && n <= manyEntries
	}
	if b.Open {
		b.Entries, b.Paging = t.entries(found, end, f.Page)
	}
	return b
}

// countEntries counts no further than most.
func (t *tree) countEntries(found []wire.Found, depth, most int) (n int) {
	var segments []string
	for i := 0; i < len(found) && n < most; i++ {
		if s := t.segment(found[i].Place, depth); s == "" || !slices.Contains(segments, s) {
			segments = append(segments, s)
			n++
		}
	}
	return n
}

func soonest(found []wire.Found) (least time.Duration) {
	for _, f := range found {
		if f.Left > 0 && (least == 0 || f.Left < least) {
			least = f.Left
		}
	}
	return least
}

// segment returns the one that starts at depth, with the dot or slash before it.
// A place that has a slash is in MQTT's spelling, in which a dot is just a dot.
func (t *tree) segment(place string, depth int) string {
	rest, isTopic := place[depth:], t.ofTopics || strings.Contains(place, "/")
	for i := 0; i < len(rest); i++ {
		switch b := rest[i]; {
		case b == '\\' && !isTopic:
			i++
		case i > 0 && (b == '/' || b == '.' && !isTopic):
			return rest[:i]
		}
	}
	return rest
}

// compareNaturally puts line2 before line10.
func compareNaturally(a, b string) int {
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	a, b = a[same:], b[same:]
	return cmp.Or(cmp.Compare(leadingDigits(a), leadingDigits(b)), strings.Compare(a, b))
}

func leadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
