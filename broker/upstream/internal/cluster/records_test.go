package cluster

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A tape is a stream of records, and what its holder knows.
type tape struct {
	entries []entry
	last    uint64
	index   *index
	holder  string
}

func (s *tape) add(l label, data []byte) {
	s.last++
	l.Holder = s.holder
	s.entries = append(s.entries, entry{seq: s.last, header: l.header(), data: data})
}

// write stores a frame in two messages, and trims the stream.
func (s *tape) write(changes []store.Change) {
	frame, first := s.index.frame(s.last+1, changes)
	s.add(label{More: true}, frame[:len(frame)/2])
	s.add(label{Clock: time.Second, First: first}, frame[len(frame)/2:])
	s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return e.seq < first })
}

func load(t *testing.T, entries []entry) *loading {
	t.Helper()
	var l loading
	for _, e := range entries {
		if err := l.take(e); err != nil {
			t.Fatal(err)
		}
	}
	return &l
}

func TestATrimmedStreamStaysSmallAndGivesBackEveryRecord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	s, want := &tape{index: newIndex(), holder: "0"}, map[string][]byte{"never changed": []byte("old")}
	s.write([]store.Change{{Key: "never changed", Value: []byte("old")}})
	var earlier []entry
	for step := 1; step <= 3000; step++ {
		c := store.Change{Key: strconv.Itoa(random.IntN(100)), Deleted: random.IntN(3) == 0}
		delete(want, c.Key)
		if !c.Deleted {
			c.Value = bytes.Repeat([]byte{byte(step)}, random.IntN(3)*2000)
			want[c.Key] = c.Value
		}
		s.write([]store.Change{c})
		if step%250 != 0 {
			continue
		}
		s.add(label{More: true}, appendChange(nil, store.Change{Key: "unfinished"}))
		s.holder = strconv.Itoa(step)
		s.add(label{}, nil)
		// The reader has seen the start of the stream as it was before the last holder trimmed it.
		earlier = slices.DeleteFunc(earlier, func(e entry) bool { return e.seq >= s.entries[0].seq-1 })
		l := load(t, slices.Concat(earlier, s.entries))
		if err := l.check(); err != nil || !maps.EqualFunc(l.index.values(), want, bytes.Equal) {
			t.Fatalf("after %d writes the stream has %d records for %d: %v", step, len(l.index.byKey), len(want), err)
		}
		if weight := l.index.written; weight > 2*slack {
			t.Fatalf("after %d writes the stream weighs %d, for records of %d", step, weight, l.index.live)
		}
		s.index, earlier = l.index, slices.Clone(s.entries)
	}
	if load(t, s.entries[2:]).check() == nil {
		t.Error("a stream that lacks its first frame passes")
	}
}

func TestAFrameThatIsCutShortIsAnError(t *testing.T) {
	frame := appendChange(nil, store.Change{Key: "key", Value: []byte("value")})
	for n := 1; n < len(frame); n++ {
		if changes, err := decodeFrame(frame[:n]); err == nil {
			t.Errorf("%d bytes give %v", n, changes)
		}
	}
}

func TestTopicsComeBackFromTheirSubjects(t *testing.T) {
	for topic, subject := range map[string]string{
		"north/door": "north.door", "north/v1.0//x": "north.v1//0./.x", "/a/": "/.a./", "a/./b": "a.//.b",
	} {
		if subjectOf(topic) != subject || topicOf(subject) != topic {
			t.Errorf("%q is %q, and %q is %q", topic, subjectOf(topic), subject, topicOf(subject))
		}
	}
}

func TestTreesBecomeSubjectsThatDoNotOverlap(t *testing.T) {
	var filters []class.Filter
	for _, text := range []string{"north.line1", "north.*.alarm", "north", "south/gate", "south/gate/left"} {
		f, err := class.ParseFilter(text)
		if err != nil {
			t.Fatal(err)
		}
		filters = append(filters, f)
	}
	trees := TreesOf(filters)
	if got := trees.subjects(); !slices.Equal(got, []string{"north", "north.>", "south.gate", "south.gate.left"}) {
		t.Errorf("the subjects are %q", got)
	}
	for topic, want := range map[string]bool{"north": true, "north/a": true, "northern": false, "south/gate/x": false} {
		if trees.Have(topic) != want {
			t.Errorf("Have(%q) is not %t", topic, want)
		}
	}
}
