package link

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Receipt says when and how one publish or request may be acknowledged. It
// travels with the work: each step puts its changes in [Receipt.Batch], and names
// with [Receipt.After] what else must have happened. The zero value means "yes,
// now", and work that stores nothing leaves it so.
//
// Its last holder calls Commit, Resume, SendAnswer and Wait, in that order, or
// Complete for all four. It has one holder at a time.
type Receipt struct {
	// Refusal is set if the work had no effect, and the acknowledgement must say so.
	Refusal *Refusal
	// Matched counts the waits that took the message.
	Matched int
	// Rest is the part of a request that may wait. The client's next packet follows it.
	Rest func() error
	// Answer is a reply that follows the work's writes, and the client's earlier answers.
	Answer *Answer

	unapplied *unapplied
	after     []Event
}

// An Event is something that an acknowledgement follows, such as a [store.Commit].
type Event interface {
	// Done reports whether Wait would return at once.
	Done() bool
	// Wait returns once it has happened, or has failed to.
	Wait() error
}

// Blocking is an Event that only a call can tell of.
type Blocking func() error

// Done is never sure.
func (Blocking) Done() bool { return false }

// Wait calls b.
func (b Blocking) Wait() error { return b() }

type failure struct{ err error }

func (failure) Done() bool    { return true }
func (f failure) Wait() error { return f.err }

// A Refusal is why work had no effect.
type Refusal struct {
	Code     byte // MQTT 5's reason code
	Reason   string
	Reported bool // it has been counted and logged, and sending it again would not mend it
	Drop     bool // MQTT 3.1.1 acknowledges it all the same, where it would otherwise hang up
}

// The reason codes of a request's refusal.
const (
	codeOther         = 0x83
	codeNotAuthorized = 0x87
	codeQuotaExceeded = 0x97
)

// Rejection returns the refusal of a request. One that has been told to nobody
// makes its client send the request again.
func Rejection(err *wire.Error, told bool) *Refusal {
	code := byte(codeOther)
	switch err.Code {
	case wire.NotAuthorized:
		code = codeNotAuthorized
	case wire.Limit:
		code = codeQuotaExceeded
	}
	reason := fmt.Sprintf("rejected: %s: %.1000s", err.Code, err.Message)
	return &Refusal{Code: code, Reason: reason, Reported: told, Drop: told}
}

// An Answer is the reply to a publish request. It shares no memory with the request.
type Answer struct {
	To    Address
	Reply wire.Reply
	// Send passes the reply to [Broker.Send].
	Send func(Address, *wire.Reply, *Receipt)
}

// unapplied is a batch that the store has yet to be given.
type unapplied struct {
	store *store.Store
	batch store.Batch
}

var batches = sync.Pool{New: func() any { return new(unapplied) }}

// Batch returns where to put the work's changes. Through any crash, all that is
// put there before the next Commit is stored together or not at all.
func (r *Receipt) Batch(s *store.Store) *store.Batch {
	if r.unapplied == nil {
		r.unapplied = batches.Get().(*unapplied)
		r.unapplied.store = s
	}
	return &r.unapplied.batch
}

// Stores reports whether the work has a batch so far, or follows anything else.
func (r *Receipt) Stores() bool { return r.unapplied != nil || len(r.after) > 0 }

// Commit gives the store the batch, which the acknowledgement then follows. It
// never waits, and returns nil if there is no batch.
func (r *Receipt) Commit() *store.Commit {
	if r.unapplied == nil {
		return nil
	}
	return r.apply()
}

func (r *Receipt) apply() *store.Commit {
	u := r.unapplied
	commit := u.store.Apply(&u.batch)
	r.unapplied, u.store = nil, nil
	batches.Put(u)
	r.AfterCommit(commit)
	return commit
}

// After makes the acknowledgement follow e, and fail if e does.
func (r *Receipt) After(e Event) { r.after = append(r.after, e) }

// AfterCommit is After for a commit, which may be nil.
func (r *Receipt) AfterCommit(c *store.Commit) {
	if c != nil && !slices.Contains(r.after, Event(c)) {
		r.After(c)
	}
}

// AfterAll makes the acknowledgement follow all that other's does.
func (r *Receipt) AfterAll(other *Receipt) {
	for _, e := range other.after {
		if commit, ok := e.(*store.Commit); ok {
			r.AfterCommit(commit)
		} else {
			r.After(e)
		}
	}
}

// Resume does the rest of the request, if there is any. It may wait.
func (r *Receipt) Resume() {
	rest := r.Rest
	if rest == nil {
		return
	}
	r.Rest = nil
	if err := rest(); err != nil {
		r.After(failure{err})
	}
}

// Ready reports whether Wait would return at once.
func (r *Receipt) Ready() bool {
	for _, e := range r.after {
		if !e.Done() {
			return false
		}
	}
	return true
}

// Wait returns once the work is as safe as its acknowledgement says, or has failed to become so.
func (r *Receipt) Wait() (err error) {
	for _, e := range r.after {
		err = cmp.Or(err, e.Wait())
	}
	return err
}

// SendAnswer waits for the work, and then sends its answer, if it has one. An
// answer that is stored joins the batch, and Wait then covers that too.
func (r *Receipt) SendAnswer() {
	a := r.Answer
	if a == nil {
		return
	}
	r.Answer = nil
	var err error
	events := r.after
	r.after = nil
	for _, e := range events {
		if _, ok := e.(Backpressure); ok { // which holds back only the acknowledgement
			r.After(e)
		} else {
			err = cmp.Or(err, e.Wait())
		}
	}
	if err != nil {
		r.After(failure{err})
	}
	if err != nil && a.Reply.Status != wire.Rejected {
		a.Reply = wire.NotStored(a.Reply.ID, err)
	}
	sending := &Receipt{unapplied: r.unapplied} // so that r need not be on the heap
	r.unapplied = nil
	a.Send(a.To, &a.Reply, sending)
	sending.Commit()
	r.AfterAll(sending)
}

// Complete does all that is left, for a caller that can wait for one piece of work at a time.
func (r *Receipt) Complete() error {
	r.Commit()
	r.Resume()
	r.SendAnswer()
	return r.Wait()
}
