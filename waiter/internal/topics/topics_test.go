package topics

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

func heard(topic string) *link.Heard {
	c, _ := class.FromTopic(topic)
	return &link.Heard{Class: c, Payload: []byte("a value of twenty-five B."), At: time.Now(), ClientID: "plug7"}
}

func names(l *Log) (all []string) {
	l.Each(func(t *Topic) { all = append(all, t.Class.Topic()) })
	slices.Sort(all)
	return all
}

func TestTheLongestUnheardTopicsGoFirst(t *testing.T) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now()
	limit := 20
	l := New(limit)
	var want []string // the oldest first
	for i := range 3000 {
		h := heard(fmt.Sprint("t/", random.IntN(50)))
		h.At, h.ClientID = start.Add(time.Duration(i)), strings.Repeat("c", random.IntN(2))
		l.Hear(h)
		want = append(slices.DeleteFunc(want, func(t string) bool { return t == h.Class.Topic() }), h.Class.Topic())
		if i%500 == 499 {
			limit = 1 + random.IntN(40)
			want = want[max(0, len(want)-int(l.limit.Load())):]
			l.SetLimit(limit)
		}
		want = want[max(0, len(want)-limit):]
		if got := names(l); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("after %d messages it has %v, want %v", i, got, want)
		}
	}
}

func TestALargeLogKeepsItsLiveTopicsAmongPassingOnes(t *testing.T) {
	const limit, live = 2 * shards * largeShard, 100
	l := New(limit)
	for i := range 4 * limit {
		l.Hear(heard(fmt.Sprint("passing/", i)))
		l.Hear(heard(fmt.Sprint("live/", i%live)))
	}
	if n := len(names(l)); n != limit || l.weight.Load() != limit {
		t.Errorf("it has %d topics, and counts %d", n, l.weight.Load())
	}
	for i := range live {
		if topic, _ := l.Get(heard(fmt.Sprint("live/", i)).Class); topic.Count < 4*limit/live {
			t.Errorf("live/%d was forgotten, and counts only %d", i, topic.Count)
		}
	}
	for i := range limit / 2 {
		if _, ok := l.Get(heard(fmt.Sprint("passing/", 4*limit-1-i)).Class); !ok {
			t.Fatalf("it has forgotten a topic with only %d after it", i)
		}
	}
	l.SetLimit(live)
	if n := len(names(l)); n != live {
		t.Errorf("it has %d topics after a limit of %d", n, live)
	}
}

func TestALongNameCountsAsSeveralTopics(t *testing.T) {
	l := New(10)
	for i := range 10 {
		l.Hear(heard(fmt.Sprint(strings.Repeat("x", 4*nameBytes), i)))
	}
	if n := len(names(l)); n != 2 {
		t.Errorf("it has %d", n)
	}
}

func TestAKnownTopicAllocatesNothing(t *testing.T) {
	l, a, b := New(10), heard("a"), heard("b")
	b.Payload = make([]byte, 10_000)
	if n := testing.AllocsPerRun(100, func() { l.Hear(a); l.Hear(b) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestPublishersTogetherStayWithinTheLimit(t *testing.T) {
	l := New(50)
	var publishers sync.WaitGroup
	for p := range 4 {
		publishers.Go(func() {
			for i := range 2000 {
				l.Hear(heard(fmt.Sprint(i % (40 * (p + 1)))))
			}
		})
	}
	publishers.Wait()
	if n := len(names(l)); n > 50 || n < 50-4 || int64(n) != l.weight.Load() {
		t.Errorf("it has %d topics, and counts %d", n, l.weight.Load())
	}
}

func TestASearchPastItsBudgetStillFindsTheTopicThatAFilterNames(t *testing.T) {
	l := New(10)
	l.Hear(heard("door"))
	l.Hear(heard("door/front"))
	f, _ := class.ParseFilter("door")
	s := l.Search(nil, l.Now)
	s.left, s.refilled = 0, time.Hour
	var seen []string
	s.Sightings(f, func(s match.Sighting) { seen = append(seen, s.Class.Topic()) })
	if !slices.Equal(seen, []string{"door"}) {
		t.Errorf("it saw %v", seen)
	}
}

// BenchmarkHear also reports the memory that the topics hold in the end.
func BenchmarkHear(b *testing.B) {
	for _, different := range []int{1, 1000, 1_000_000} {
		b.Run(fmt.Sprint("topics=", different), func(b *testing.B) {
			classes := make([]class.Class, different)
			for i := range classes {
				classes[i] = heard(fmt.Sprintf("plant/%d/temperature", i)).Class
			}
			before := liveBytes()
			l, h := New(limits.Default().MaxTopics), heard("a")
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				h.Class, h.At = classes[i%different], h.At.Add(1)
				l.Hear(h)
			}
			b.ReportMetric(max(0, liveBytes()-before), "live-B")
			runtime.KeepAlive(l)
			runtime.KeepAlive(classes)
		})
	}
}

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
