package session

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A ledger stores where to answer a stored session's ordinary waits, which a
// crash would otherwise end without a word.
type ledger struct {
	registry *Registry
	id       saved.ID
}

func (l ledger) Armed(n uint64, to link.Address, id string, r *link.Receipt) {
	record := saved.WaitOf(to, id)
	l.id.SetWait(r.Batch(l.registry.pool.Store), n, &record)
	r.Commit()
}

func (l ledger) Ended(n uint64) {
	l.registry.pool.Change(func(b *store.Batch) { l.id.SetWait(b, n, nil) })
}

// Restore takes the sessions that the store had. Nothing happens to them until
// resume is called, which the waiter must be ready for.
func (r *Registry) Restore(contents *store.Contents) (resume func(), err error) {
	all, err := saved.Load(contents.Records)
	if err != nil {
		return nil, err
	}
	defer r.pool.RestoreGroups(contents.Queues)()
	for id := range contents.Queues {
		r.lastID = max(r.lastID, saved.ID(id))
	}
	sessions := map[saved.ID]*Session{}
	for _, record := range all {
		r.lastID = max(r.lastID, record.ID)
		if record.Head != nil {
			sessions[record.ID] = r.restoreSession(record, contents.Queues[store.QueueID(record.ID)])
		}
	}
	for id, queue := range contents.Queues {
		if sessions[saved.ID(id)] == nil { // a crash came in the middle of its session's end
			r.pool.Change(func(b *store.Batch) { b.Drop(queue) })
		}
	}
	return func() { r.resume(all, sessions) }, nil
}

func (r *Registry) restoreSession(record *saved.Session, queue *store.Queue) *Session {
	head := record.Head
	if queue == nil {
		queue = r.pool.Store.NewQueue(store.QueueID(record.ID))
	}
	s := r.newSession(Key{head.User, head.ClientID}, record.ID, queue)
	s.bridge.Store(head.Bridge)
	s.far.Store(head.Far)
	if s.User == BridgeUser {
		s.arrivals = restoredArrivals(record.Arrivals)
	}
	s.Outbox.Restore(record)
	for filter, options := range record.Subscriptions {
		if sub, refusal := s.parseSubscription(filter, options); refusal.Code == 0 {
			s.addSubscription(filter, sub)
			if sub.GroupNumber != options.Group {
				s.saveSubscription(filter, options, sub)
			}
		}
	}
	for _, id := range record.Unreleased {
		s.noteUnreleased(id, unreleased{})
	}
	s.absent = &absence{}
	r.register(s)
	return s
}

// resume does what the last run left undone: it sends owed replies, publishes
// wills, and ends the sessions that have expired or lost their user.
func (r *Registry) resume(all []*saved.Session, sessions map[saved.ID]*Session) {
	for _, record := range all {
		r.sendOwed(record)
	}
	for _, record := range all {
		var w *will
		if record.Will != nil {
			w = &will{Will: *record.Will, byStop: record.Will.Due == 0}
		}
		if s := sessions[record.ID]; s != nil {
			r.resumeSession(s, record.Head, w)
			continue
		}
		if w != nil {
			from := r.newSession(Key{w.User, w.ClientID}, record.ID, nil)
			from.bridge.Store(w.Bridge)
			r.end(from, w, false)
		}
		r.pool.Change(record.DeleteParts)
	}
}

// sendOwed sends the answers that a crash held back, and interrupts the ordinary waits that it ended.
func (r *Registry) sendOwed(record *saved.Session) {
	var user string
	if record.Head != nil {
		user = record.Head.User
	}
	var sent link.Receipt
	for _, packet := range record.AnswersInOrder() {
		a := record.Answers[packet]
		record.ID.SetAnswer(sent.Batch(r.pool.Store), packet, nil)
		r.host.SendOwed(a.Address(user), a.Reply(), &sent)
		sent.Commit()
	}
	for _, n := range slices.Sorted(maps.Keys(record.Waits)) {
		w := record.Waits[n]
		record.ID.SetWait(sent.Batch(r.pool.Store), n, nil)
		r.host.SendOwed(w.Address(user), &wire.Reply{ID: w.ID, Status: wire.Interrupted}, &sent)
		sent.Commit()
	}
}

func (r *Registry) resumeSession(s *Session, head *saved.Head, w *will) {
	now := r.pool.Store.Now()
	if head.Left == 0 && s.User != BridgeUser { // a crash ended its connection, at a time that nobody knows
		s.Outbox.ReturnAfterCrash()
		head.Left, head.Sent = now, min(s.Outbox.Len(), receiveMaximum)
		s.change(func(b *store.Batch) { s.id.SetHead(b, head) })
	}
	away := max(0, now-cmp.Or(head.Left, now))
	s.since = time.Now().Add(-away)
	expiry := min(head.Expiry, r.pool.Limits().SessionExpiry) - away

	var delay time.Duration
	if w != nil {
		// A client could not come back while the service was down, so its delay begins now.
		delay = cmp.Or(w.Due, now+w.Delay) - now
	}
	s.absent.will = w
	switch {
	case !r.host.Admits(s.Key):
		if lost := s.Forget(errUserRemoved); lost > 0 {
			r.NoteRemoved(s, lost)
		}
		return
	case expiry <= 0 && s.User != BridgeUser:
		r.expire(s, s.absent)
		return
	case w != nil && delay <= 0:
		r.publishWill(s, w)
		w = nil
	}
	r.announce(s, link.Offline)
	r.leave(s, expiry, w, delay)
}

// NoteRemoved counts and logs what was lost with the session of a user or a
// bridge that the configuration no longer has.
func (r *Registry) NoteRemoved(s *Session, lost int) {
	r.pool.Stats.Drops[stats.SessionExpired].Add(1)
	r.pool.Log.Warn("ended a removed user's or bridge's session with messages queued for it",
		append(s.Describe(), "messages", lost)...)
}
