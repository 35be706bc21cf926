package route

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func message(name, payload string) *Message {
	return &Message{Class: topic(name), Payload: wire.Payload{Shared: []byte(payload)}}
}

func set(r *Retained, m *Message, l *limits.Limits) (change Change) {
	r.Set(m, l, func(c Change) { change = c })
	return change
}

func replay(r *Retained, text string) (found []*Message) {
	r.Replay(filter(text), func(m *Message) bool {
		found = append(found, m)
		return true
	})
	return found
}

func byTopic(a, b *Message) int { return strings.Compare(a.Class.Topic(), b.Class.Topic()) }

func TestRetainedMessagesAgreeWithAPlainMap(t *testing.T) {
	l := &limits.Limits{MaxRetained: 40, MaxRetainedBytes: 480}
	refusals := map[string]int{}
	for seed := range uint64(10) {
		chance := rand.New(rand.NewPCG(seed, 0))
		var r Retained
		plain := map[string]*Message{}
		matching := func(filters ...string) []*Message {
			return slices.DeleteFunc(slices.SortedFunc(maps.Values(plain), byTopic), func(m *Message) bool {
				return !slices.ContainsFunc(filters, func(f string) bool { return matches(f, m.Class.Topic()) })
			})
		}
		for range 600 {
			name := randomTopic(chance)
			m, old := message(name, strings.Repeat("x", max(0, chance.IntN(18)-4))), plain[name]
			after := maps.Clone(plain)
			after[name] = m
			if m.Payload.Len() == 0 {
				delete(after, name)
			}
			size, limit := 0, ""
			for name, m := range after {
				size += len(name) + m.Payload.Len()
			}
			switch {
			case len(after) > l.MaxRetained:
				limit, old = "limits.max_retained ", nil
			case size > int(l.MaxRetainedBytes):
				limit, old = "limits.max_retained_bytes ", nil
			default:
				plain = after
			}
			refusals[limit]++
			c := set(&r, m, l)
			if (c.Refusal != nil) != (limit != "") || !strings.Contains(fmt.Sprint(c.Refusal), limit) ||
				c.Old != old || c.Len != len(plain) {
				t.Fatalf("seed %d: setting %q gave %+v; want the limit %q, %v and %d",
					seed, name, c, limit, old, len(plain))
			}

			one, another := randomFilter(chance), randomFilter(chance)
			if got, want := replay(&r, one), matching(one); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %q replays %v, want %v", seed, one, got, want)
			}
			r.Snapshot([]class.Filter{filter(one), filter(another)}, func(got []*Message, later *Lookup) {
				if later != nil {
					t.Fatal("so few need no lookup")
				}
				if want := matching(one, another); !slices.Equal(got, want) {
					t.Errorf("seed %d: %q and %q find %v, want %v", seed, one, another, got, want)
				}
			})
		}
	}
	if len(refusals) != 3 {
		t.Errorf("not every limit was reached: %v", refusals)
	}
}

func TestALongReplayVisitsEachMessageOnceWhileOthersComeAndGo(t *testing.T) {
	l := new(limits.Default())
	var r Retained
	var lasting []*Message
	for i := range 4 * replayStride {
		lasting = append(lasting, message(fmt.Sprintf("tele/%04d", i), "x"))
	}
	r.Restore(slices.Clone(lasting))
	if r.Few(filter("tele/#")) || !r.Few(filter("tele/0001")) || !r.Few(filter("other/#")) {
		t.Error("only the whole tree should be too many")
	}

	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 4000 {
			set(&r, message(fmt.Sprintf("tele/%04d/more", i%1000), strings.Repeat("x", 1-i/1000%2)), l)
		}
	}()
	for range 20 {
		if got := replay(&r, "tele/+"); !slices.Equal(got, lasting) {
			t.Fatalf("%d messages were replayed, want %d in order", len(got), len(lasting))
		}
	}
	<-done

	visits := 0
	r.Replay(filter("#"), func(*Message) bool {
		visits++
		return visits < replayStride+3
	})
	if visits != replayStride+3 {
		t.Errorf("a replay that was told to stop made %d visits", visits)
	}
}

func TestAnExpiredMessageIsHiddenAndGivesUpItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &limits.Limits{MaxRetained: 1, MaxRetainedBytes: 10}
		var r Retained
		brief := message("brief", "12345")
		brief.Expires = time.Now().Add(time.Minute)
		set(&r, brief, l)
		if set(&r, message("next", "123456"), l).Refusal == nil || len(replay(&r, "#")) != 1 {
			t.Fatal("it gave way before its time")
		}
		time.Sleep(time.Minute)
		r.Snapshot([]class.Filter{filter("#")}, func(found []*Message, _ *Lookup) {
			if len(found) > 0 {
				t.Error("a wait would get it")
			}
		})
		if len(replay(&r, "#")) > 0 {
			t.Error("a subscriber would get it")
		}
		if c := set(&r, message("next", "123456"), l); c.Refusal != nil ||
			!slices.Equal(c.Expired, []*Message{brief}) || c.Len != 1 {
			t.Errorf("the next message gave %+v", c)
		}
	})
}

func TestWhatIsOverTheLimitsCanStillBeReplacedAndCleared(t *testing.T) {
	l := &limits.Limits{MaxRetained: 1, MaxRetainedBytes: 4}
	var r Retained
	r.Restore([]*Message{message("c", "333"), message("a", "111"), message("b", "222")})
	for _, step := range []struct {
		topic, payload string
		fits           bool
	}{
		{"a", "one", true},
		{"a", "more", false},
		{"d", "4", false},
		{"b", "", true},
		{"c", "", true},
		{"a", "more", false},
		{"a", "1", true},
		{"a", "111", true},
	} {
		if c := set(&r, message(step.topic, step.payload), l); (c.Refusal == nil) != step.fits {
			t.Fatalf("%+v gave %v", step, c.Refusal)
		}
	}
}
