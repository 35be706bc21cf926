package upstream

// This file keeps the stored record of which waits are older than the session's backlog.
//
// A request that came through the broker came before the will, and so before all of the backlog.
// One that came over HTTP may have come after, while the link was dead and nobody knew. So
// its time is stored ahead of it, as HeardAt, until a mark that was sent later is back.

import (
	"cmp"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
)

// A departure describes a session whose later messages nobody has been offered.
type departure struct {
	Session string `json:"session"`
	// HeardAt is on the store's clock. What was armed before then is older than those
	// messages. It is 0 while the session lasts and that is true of every stored wait.
	HeardAt time.Duration `json:"heard_at_ns,omitempty"`
	// SignedOff says that it did not end while one subscription was replacing another.
	SignedOff bool `json:"signed_off,omitempty"`
}

func (r *remote) left() departure {
	r.leaving.Lock()
	defer r.leaving.Unlock()
	return r.identity.Left
}

// changeLeft stores the identity if that changes it, ahead of whatever is stored after the call.
func (r *remote) changeLeft(change func(*departure)) {
	r.leaving.Lock()
	defer r.leaving.Unlock()
	before := r.identity.Left
	change(&r.identity.Left)
	if r.identity.Left != before {
		r.storeIdentity()
	}
}

func (r *remote) noteLeft(left departure) { r.changeLeft(func(d *departure) { *d = left }) }

func (r *remote) storeIdentity() {
	write := store.Batch{Sync: true}
	identities.Put(&write, identityKey, r.identity)
	r.service.Store.Apply(&write)
}

// ArmsByCall is for [link.Keeping].
func (r *remote) ArmsByCall(now time.Duration) {
	r.changeLeft(func(left *departure) {
		if left.Session == "" {
			return
		}
		left.HeardAt = cmp.Or(left.HeardAt, now)
		r.unmarkedCall = cmp.Or(r.unmarkedCall, now)
		r.armedByCall.Raise()
	})
}

// markCalls shows that the link has outlasted each such call, until the session ends.
func (s *session) markCalls() {
	for s.armedByCall.Await(s.Context()) {
		s.leaving.Lock()
		s.unmarkedCall = 0
		s.leaving.Unlock()
		if s.RoundTrip() != nil {
			return
		}
		s.changeLeft(func(left *departure) { left.HeardAt = s.unmarkedCall })
	}
}

// noteEnded says that what is armed from now on is newer than a session's backlog.
func (r *remote) noteEnded(session string, signedOff bool) {
	r.changeLeft(func(left *departure) {
		if left.Session == session {
			left.HeardAt = cmp.Or(left.HeardAt, r.service.Store.Now())
			left.SignedOff = signedOff
		}
	})
}
