package table

import (
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

func TestAReasonStoredWithoutItsQuotesNeedsAGrantForAllOfTheFilters(t *testing.T) {
	const stored = "secret.a: it is 1, wanted 2"
	for user, want := range map[string]string{"owner": stored, "guest": reason.Withheld} {
		h := newHarness(t)
		r := h.request(h.NewSharedClient(user), "me", `{"id":"w","durable":true,"message_class":"*","where":{".":2}}`)
		outcome := &wire.Reply{Status: wire.Timeout, Reason: stored}
		w := h.Restore(h.now, r, &wire.DurableWait{Deadline: time.Hour, Outcome: outcome})
		if got := h.Outcome(w).Reason; got != want {
			t.Errorf("%s is told %q, want %q", user, got, want)
		}
	}
}
