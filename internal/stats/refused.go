package stats

// This file remembers who was refused last, and why.

import (
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/latest"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// MostRefusals is how many different refusals are remembered.
	MostRefusals = 256
	// longestReason bounds a reason, which may quote a topic.
	longestReason = 400
)

// A Party is whoever is refused, as far as that is known.
type Party struct {
	User     string // never a name that is not listed, since it may be a password
	ClientID string
	Address  netip.AddrPort
	LoggedIn bool // and so User is more than a claim
}

// refusalKey makes one row of a client that keeps trying from new ports.
type refusalKey struct {
	what   Refusal
	party  Party
	reason string
}

type refusalRecord struct {
	port   uint16
	at     time.Time
	count  uint64
	number int // higher for a later one
}

type refusalLog struct {
	mu     sync.Mutex
	latest latest.Map[refusalKey, refusalRecord]
	noted  int
}

// Refuse counts a refusal, and remembers it. It keeps who's strings.
func (s *Stats) Refuse(what Refusal, who Party, reason string) {
	s.Refusals[what].Add(1)
	s.Remember(what, who, reason)
}

// Remember is [Stats.Refuse] for a refusal that is counted elsewhere.
func (s *Stats) Remember(what Refusal, who Party, reason string) {
	if len(reason) > longestReason {
		reason = strings.ToValidUTF8(reason[:longestReason], "") + "…"
	}
	key := refusalKey{what, who, reason}
	key.party.Address = netip.AddrPortFrom(who.Address.Addr(), 0)

	l := &s.refused
	l.mu.Lock()
	defer l.mu.Unlock()
	l.noted = l.noted%(1<<31-1) + 1 // a cursor has 31 bits
	before, _ := l.latest.Get(key)
	record := refusalRecord{port: who.Address.Port(), at: time.Now(), count: before.count + 1, number: l.noted}
	l.latest.Set(key, record, MostRefusals)
}

// A NumberedRefusal has a number that is higher for a later one.
type NumberedRefusal struct {
	wire.Refusal
	Number int `json:"-"`
}

// Refused returns the remembered refusals of the parties that wanted selects, the newest first.
func (s *Stats) Refused(wanted func(Party) bool) (all []NumberedRefusal) {
	s.refused.mu.Lock()
	defer s.refused.mu.Unlock()
	for key, record := range s.refused.latest.All() {
		if !wanted(key.party) {
			continue
		}
		r := wire.Refusal{
			Kind: key.what.String(), ClientID: key.party.ClientID, User: key.party.User,
			Reason: key.reason, At: record.at.UTC(), Count: record.count,
		}
		if host := key.party.Address.Addr(); host.IsValid() {
			r.Address = netip.AddrPortFrom(host, record.port).String()
		}
		all = append(all, NumberedRefusal{r, record.number})
	}
	return all
}

// ForgetRefused forgets the refusals of the parties for which gone holds.
func (s *Stats) ForgetRefused(gone func(Party) bool) {
	s.refused.mu.Lock()
	defer s.refused.mu.Unlock()
	s.refused.latest.DeleteFunc(func(key refusalKey) bool { return gone(key.party) })
}
