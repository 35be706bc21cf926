package web

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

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

// A tree files the pending waits by class. Each stands once, under its place, so
// the counts add up. Only the branches that are unfolded are sorted and described.
type tree struct {
	folds    map[string]fold
	describe func(wire.Ref) (_ wire.Pending, stillPending bool)
	bytes    int
}

// A fold is how a branch is shown now.
type fold struct {
	Open   bool
	Chosen bool // by the reader
	Page   int
}

// An entry is a wait or a branch.
type entry struct {
	Ref    wire.Ref        `json:"ref,omitzero"`
	Place  string          `json:"place,omitempty"`
	Wait   json.RawMessage `json:"wait,omitempty"`
	Branch *branch         `json:"branch,omitempty"`
}

type branch struct {
	Path    string       `json:"path"`
	Label   string       `json:"label"` // of its segment, and of those that have nothing else beside them
	Count   int          `json:"count"`
	Soonest wire.Seconds `json:"soonest,omitempty"` // time left, if any wait has a timeout
	Open    bool         `json:"open"`
	Entries []entry      `json:"entries,omitempty"`
	Paging  paging       `json:"paging,omitzero"`
}

// entries returns a page of what stands under a place: first its own waits, the
// oldest first, then its branches. All of found begin with that place, of depth bytes.
func (t *tree) entries(found []wire.Found, depth, page int) (entries []entry, p paging) {
	slices.SortFunc(found, func(a, b wire.Found) int {
		if len(a.Place) == depth && len(b.Place) == depth {
			return a.Compare(b.Ref)
		}
		return compareNaturally(segment(a.Place, depth), segment(b.Place, depth))
	})
	var starts []int
	for i := range found {
		if s := segment(found[i].Place, depth); i == 0 || s == "" || s != segment(found[i-1].Place, depth) {
			starts = append(starts, i)
		}
	}
	p = pagingOf(page, len(starts))
	starts = append(starts, len(found))
	for i := p.From; i < p.To; i++ {
		group := found[starts[i]:starts[i+1]]
		if first := group[0]; len(first.Place) > depth {
			entries = append(entries, entry{Branch: t.branch(group, depth)})
		} else if wait, ok := t.describe(first.Ref); ok {
			e := entry{Ref: first.Ref, Place: first.Place, Wait: wire.JSON(wait)}
			t.bytes += len(e.Wait)
			entries = append(entries, e)
		}
	}
	return entries, p
}

// branch describes waits that have the same segment at depth.
func (t *tree) branch(found []wire.Found, depth int) *branch {
	place := found[0].Place
	end := depth + len(segment(place, depth))
	b := &branch{Path: place[:end], Count: len(found), Soonest: wire.InSeconds(soonest(found))}
	for len(place) > end && countEntries(found, end, 2) == 1 {
		end += len(segment(place, end))
	}
	b.Label = place[depth:end]
	t.bytes += len(b.Path) + len(b.Label) + 128

	f := t.folds[b.Path]
	switch n := countEntries(found, end, manyEntries+1); {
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
func countEntries(found []wire.Found, depth, most int) (n int) {
	var segments []string
	for i := 0; i < len(found) && n < most; i++ {
		if s := segment(found[i].Place, depth); s == "" || !slices.Contains(segments, s) {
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
func segment(place string, depth int) string {
	rest, isTopic := place[depth:], strings.Contains(place, "/")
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
