package waiter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// BenchmarkSubstrings has many waits on one topic, each for another substring of a line.
func BenchmarkSubstrings(b *testing.B) {
	const fields = `"message_class":"log","where":{"line":{"contains":"order NUMBER shipped"}}`
	for _, waits := range []int{2_000, 20_000} {
		b.Run(fmt.Sprint("miss/waits=", waits), func(b *testing.B) {
			s, m := newSink(b), plain("log", `{"line":"12:00:07 dock 4: order 1234 packed, order 1235 on hold"}`)
			armMany(b, s.Waiter, waits, fields)
			for b.Loop() {
				if s.Offer(m).Matched > 0 {
					b.Fatal("the message ended a wait")
				}
			}
		})
		b.Run(fmt.Sprint("arm and match/waits=", waits), func(b *testing.B) {
			s, m := newSink(b), plain("log", `{"line":"12:00:07 dock 4: order 1234a shipped"}`)
			armMany(b, s.Waiter, waits, fields)
			client := s.NewClient("", "gw")
			request := fmt.Appendf(nil, `{%s,"reply_to":"attesa/reply/gw"}`,
				strings.Replace(fields, "NUMBER", "1234a", 1))
			for b.Loop() {
				s.Handle(client, link.Request{Op: wire.OpWait, Payload: request})
				if s.Offer(m).Matched != 1 {
					b.Fatal("the message ended no wait")
				}
			}
		})
	}
}

// BenchmarkLongList tests each element of 1.8 MB against 9,000 literals.
func BenchmarkLongList(b *testing.B) {
	for _, c := range []struct{ name, path, payload string }{
		{"numbers", "*", "[" + joined(240_000, "1NUMBER") + "]"},
		{"objects", "e.*.id", `{"e":[` + joined(112_000, `{"id":"tNUMBER"}`) + "]}"},
		{"digits", "*", "[" + joined(900_000, "7") + "]"},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, m := newSink(b), plain("big", c.payload)
			armMany(b, s.Waiter, 1, fmt.Sprintf(`"message_class":"big","where":{%q:{"in":[%s]}}`,
				c.path, joined(9_000, "-1NUMBER")))
			b.SetBytes(int64(len(c.payload)))
			for b.Loop() {
				if s.Offer(m).Matched > 0 {
					b.Fatal("the message ended a wait")
				}
			}
		})
	}
}
