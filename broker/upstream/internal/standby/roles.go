package standby

// A process that has heard another serve is a standby for as long as it runs. It may
// serve in the other's place, but only until a waiter with that one's store returns.

import (
	"errors"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// ErrHandedBack is why a standby has stopped serving.
var ErrHandedBack = errors.New("the first waiter is back, so this one stands by again")

// claimSuffix ends the call of a waiter that wants its prefix back.
const claimSuffix = " first"

// IsClaim reports whether a call asks a standby to hand the prefix back.
func IsClaim(call []byte) bool { return strings.HasSuffix(string(call), claimSuffix) }

// StandsIn reports whether this process, when it serves, does so in place of another.
func (r *Rivals) StandsIn() bool { return r.first.Load() != nil }

// NoteHandedBack has this process leave the first one time to go online.
func (r *Rivals) NoteHandedBack() { r.standby.Store(true) }

// FirstStore names the store that has the prefix's durable waits, locks and queues.
func (r *Rivals) FirstStore() string {
	if first := r.first.Load(); first != nil {
		return *first
	}
	return r.Store
}

// isDueBack reports whether p is a standby that serves in place of this very waiter.
// A first one that had no store has left nothing that another could contradict.
func (r *Rivals) isDueBack(p wire.Presence) bool {
	return p.Standby && !r.StandsIn() && (p.Store == r.Store || p.Store == "")
}

// sharesLease reports whether p is of a waiter that has this one's records, or stands in for one.
func (r *Rivals) sharesLease(p wire.Presence) bool { return r.Leased && p.Store == r.Store }

// GivesWay reports whether this process's instance leaves the prefix to a rival that
// is online too. Whichever of the two judges, the same one does.
func (r *Rivals) GivesWay(instance string, rival wire.Presence) bool {
	switch {
	case r.sharesLease(rival):
		return false
	case r.StandsIn() != rival.Standby:
		return r.StandsIn()
	default:
		return rival.Instance < instance
	}
}
