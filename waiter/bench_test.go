package waiter_test

import (
	"fmt"
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A sink is a broker without sockets, so that the waiter is measured alone.
type sink struct {
	*waiter.Waiter
	retained []wire.Message
	matches  atomic.Int64
	heard    func(*wire.Reply)
	scratch  [512]byte
}

func newSink(t testing.TB) *sink {
	s := &sink{}
	settings := &waiter.Settings{
		Prefix: wire.DefaultPrefix,
		Limits: limits.Default(),
		Access: access.NewPolicy(wire.DefaultPrefix, nil),
	}
	s.Waiter = waiter.New(settings, (*sinkBroker)(s), nil, &stats.Stats{}, slog.New(slog.DiscardHandler))
	t.Cleanup(s.Close)
	return s
}

type sinkBroker sink

func (s *sinkBroker) Send(to link.Address, reply *wire.Reply, _ *link.Receipt) link.SendResult {
	reply.Encode(s.scratch[:], to.MaxReply)
	if reply.Status == wire.Matched {
		s.matches.Add(1)
	}
	if s.heard != nil {
		s.heard(reply)
	}
	return link.Queued
}

func (*sinkBroker) CannotStore([]class.Class) error    { return nil }
func (*sinkBroker) Publish([]link.Copy, *link.Receipt) {}
func (*sinkBroker) Flush()                             {}
func (*sinkBroker) Audience(_, _ string) link.Presence { return link.Connected }

func (s *sinkBroker) Retained(_ []wire.Condition, use func(link.Retained)) {
	use(link.Retained{Messages: s.retained})
}

func liveBytes() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// BenchmarkPlainWait takes a wait from its request to its reply, with 1,024 in flight.
func BenchmarkPlainWait(b *testing.B) {
	const inFlight, distinct = 1024, 1 << 16
	for _, c := range []struct {
		name, fields string
		pending      int
	}{{"alone", "", 0}, {"timeout", `"timeout":"30s",`, 0}, {"beside a million", "", 1_000_000}} {
		b.Run(c.name, func(b *testing.B) {
			s, before := newSink(b), liveBytes()
			armMany(b, s.Waiter, c.pending, `"id":"NUMBER","message_class":"crowd.7.NUMBER"`)
			each := float64(liveBytes()-before) / float64(max(1, c.pending))
			client := s.NewClient("", "gw")
			requests := make([]link.Request, distinct)
			messages := make([]wire.Message, distinct)
			for n := range distinct {
				requests[n] = link.Request{
					Op: wire.OpWait,
					Payload: fmt.Appendf(nil,
						`{"id":"%d",%s"message_class":"bench.1.%[1]d","reply_to":"attesa/reply/gw"}`, n, c.fields),
				}
				messages[n] = plain(fmt.Sprint("bench/1/", n), fmt.Sprintf(`["%d"]`, n))
			}
			for n := range inFlight {
				s.Handle(client, requests[n])
			}
			b.ReportAllocs()
			for n := 0; b.Loop(); n++ {
				s.Handle(client, requests[(n+inFlight)%distinct])
				s.Offer(messages[n%distinct])
			}
			if s.matches.Load() != int64(b.N) {
				b.Fatalf("%d of %d waits matched", s.matches.Load(), b.N)
			}
			if c.pending > 0 {
				b.ReportMetric(each, "B/pending")
			}
		})
	}
}

// longestDelay runs load beside a client that sends a small message each 200 µs,
// and reports the longest that the waiter kept that one waiting.
func longestDelay(b *testing.B, s *sink, load func()) {
	var (
		other   sync.WaitGroup
		done    atomic.Bool
		longest time.Duration
	)
	other.Go(func() {
		for m := plain("other", "1"); !done.Load(); time.Sleep(200 * time.Microsecond) {
			start := time.Now()
			s.Offer(m)
			longest = max(longest, time.Since(start))
		}
	})
	load()
	done.Store(true)
	other.Wait()
	b.ReportMetric(float64(longest)/1e6, "ms-delay")
}

func joined(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(format, "NUMBER", strconv.Itoa(i))
	}
	return strings.Join(parts, ",")
}

// BenchmarkLargeMessage offers one large message to waits that it does not end.
func BenchmarkLargeMessage(b *testing.B) {
	for _, c := range []struct {
		name, tests, payload string
		waits                int
	}{
		{"fields", `{"fNUMBER":-1}`, "{" + joined(15_000, `"fNUMBER":NUMBER`) + "}", 10_000},
		{"unindexed fields", `{"fNUMBER":{"ne":NUMBER}}`, "{" + joined(15_000, `"fNUMBER":NUMBER`) + "}", 10_000},
		{"thresholds on fields", `{"fNUMBER":{"lt":0}}`, "{" + joined(15_000, `"fNUMBER":NUMBER`) + "}", 10_000},
		{"contains", `{"tags":{"contains":"xNUMBER"}}`, `{"tags":[` + joined(30_000, `"tNUMBER"`) + "]}", 10_000},
		{"substrings", `{"log":{"contains":"tNUMBER!"}}`, `{"log":"` + joined(30_000, `tNUMBER`) + `"}`, 10_000},
		{
			"same element",
			`{"e.*.id":NUMBER,"e.*.v":{"ne":1}}`,
			`{"e":[` + joined(15_000, `{"id":NUMBER,"v":1}`) + "]}",
			10_000,
		},
		{"8 MB array", `{"*":{"lt":0}}`, "[" + joined(1_000_000, "1NUMBER") + "]", 2},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, m := newSink(b), plain("big", c.payload)
			armMany(b, s.Waiter, c.waits, `"message_class":"big","where":`+c.tests)
			longestDelay(b, s, func() {
				for b.Loop() {
					if s.Offer(m).Matched > 0 {
						b.Fatal("the message ended a wait")
					}
				}
			})
		})
	}
}

// BenchmarkLargeValue has an array of 8 MB end a wait.
func BenchmarkLargeValue(b *testing.B) {
	s, m := newSink(b), plain("big", "["+joined(1_000_000, "1NUMBER")+"]")
	longestDelay(b, s, func() {
		for b.Loop() {
			armMany(b, s.Waiter, 1, `"message_class":"big"`)
			if s.Offer(m).Matched != 1 {
				b.Fatal("the message ended no wait")
			}
		}
	})
}

// BenchmarkThresholds offers a message that meets none of many thresholds on one field.
func BenchmarkThresholds(b *testing.B) {
	for _, waits := range []int{100, 100_000} {
		b.Run(fmt.Sprint("waits=", waits), func(b *testing.B) {
			s, m := newSink(b), plain("price", `{"symbol":"tin","last":0}`)
			armMany(b, s.Waiter, waits/2, `"message_class":"price","where":{"last":{"gt":NUMBER}}`)
			armMany(b, s.Waiter, waits/2, `"message_class":"price","where":{"last":{"lt":-NUMBER}}`)
			for b.Loop() {
				if s.Offer(m).Matched > 0 {
					b.Fatal("the message ended a wait")
				}
			}
		})
	}
}

// BenchmarkRetainedWildcard arms a wait that only the last of 100,000 stored messages meets.
func BenchmarkRetainedWildcard(b *testing.B) {
	s, matched := newSink(b), make(chan struct{}, 1)
	for n := range 100_000 {
		s.retained = append(s.retained,
			plain(fmt.Sprint("s/", n), fmt.Sprintf(`{"pad":%q,"n":%d}`, strings.Repeat("x", 200), n)))
	}
	s.heard = func(*wire.Reply) { matched <- struct{}{} }
	longestDelay(b, s, func() {
		for b.Loop() {
			armMany(b, s.Waiter, 1, `"message_class":"s","retained":true,"where":{"n":99999}`)
			<-matched
		}
	})
}

// BenchmarkSilentFollow has one follow watch 100,000 topics, which then all fall
// silent. It reports how late the first report is, and the latest of that flood.
func BenchmarkSilentFollow(b *testing.B) {
	const topics, silence = 100_000, time.Second
	messages, sent := make([]wire.Message, topics), make([]time.Time, topics)
	for n := range messages {
		messages[n] = plain(fmt.Sprintf("tele/plug%06d/SENSOR", n), "1")
	}
	var (
		first, latest time.Duration
		memory        int64
	)
	for b.Loop() {
		s := newSink(b)
		reported := make(chan struct{})
		before := liveBytes()
		s.heard = func(r *wire.Reply) {
			latest = max(latest, time.Since(sent[r.Seq-1])-silence)
			if r.Seq == 1 {
				first = latest
			}
			if r.Seq == topics {
				close(reported)
			}
		}
		armMany(b, s.Waiter, 1, `"message_class":"tele/+/SENSOR","follow":true,"silent":1`)
		for n, m := range messages {
			sent[n] = time.Now()
			s.Offer(m)
		}
		memory = liveBytes() - before
		<-reported
	}
	b.ReportMetric(float64(memory)/topics, "B/topic")
	b.ReportMetric(float64(first)/1e6, "ms-late")
	b.ReportMetric(float64(latest)/1e6, "ms-late-in-flood")
}

// BenchmarkReconnection has a client come back beside barriers that are not its own.
func BenchmarkReconnection(b *testing.B) {
	for _, barriers := range []int{100, 100_000} {
		b.Run(fmt.Sprint("barriers=", barriers), func(b *testing.B) {
			s := newSink(b)
			armMany(b, s.Waiter, barriers, `"barrier":"b.NUMBER","parties":2`)
			client := s.NewClient("", "gw")
			s.Handle(client, link.Request{
				Op:      wire.OpWait,
				Payload: []byte(`{"barrier":"own","parties":2,"reply_to":"attesa/reply/gw"}`),
			})
			for b.Loop() {
				s.SetPresence(client, link.Connected)
			}
		})
	}
}
