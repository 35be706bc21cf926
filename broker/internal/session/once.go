package session

// This file acts on a client's QoS 2 publish exactly once, through a repeat or a crash.

import (
	"hash/maphash"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// unreleased is a QoS 2 publish that has been acted on.
type unreleased struct {
	digest uint64
	// refused says that the client was told that the disk has failed. It may send
	// the message again, or use the packet id for another.
	refused bool
}

var digestSeed = maphash.MakeSeed()

func (c *Connection) publishOnce(p *Publish) (slow func()) {
	s, pool := c.session, c.registry.pool
	var digest uint64
	if pool.Store != nil {
		digest = maphash.String(digestSeed, p.Topic) ^ maphash.Bytes(digestSeed, p.Payload)
	}
	s.mu.Lock()
	before, again := s.unreleased[p.ID]
	s.mu.Unlock()

	var receipt link.Receipt
	switch {
	case again && !before.refused:
		return c.settle(packets.Pubrec, p.ID, p, repeated(pool))
	case again && before.digest == digest:
		s.Remember(&receipt, p)
		receipt.Commit()
		receipt = repeated(pool)
	case !c.withinQuota():
		return nil
	case !again && !s.chargePacketID():
		receipt.Refusal = Refuse(c.registry.noRoomFor("one more unfinished QoS 2 publish"))
	default:
		receipt = s.actOnce(p)
	}
	if receipt.Refusal == nil {
		s.noteUnreleased(p.ID, unreleased{digest: digest})
		c.open.Add(1)
	}
	return c.settle(packets.Pubrec, p.ID, p, receipt)
}

// actOnce stores a publish's packet id together with all that it causes, such as a durable
// wait's outcome or a stored session's reply. A crash between them would have it acted on twice.
func (s *Session) actOnce(p *Publish) (r link.Receipt) {
	host := s.registry.host
	if !s.Outbox.Stored() {
		return host.Publish(s, p)
	}
	s.registry.pool.Store.Together(func() { r = host.Publish(s, p) })
	return r
}

// repeated answers a publish that was acted on before. What it did then may be
// unwritten still, be it a batch or a durable wait's outcome.
func repeated(pool *outbox.Pool) (r link.Receipt) {
	r.AfterCommit(pool.Barrier())
	if pool.Store != nil && pool.Store.Err() != nil {
		r.After(link.Blocking(pool.Store.Err))
	}
	return r
}

// Remember stores the packet id of a QoS 2 publish together with its effects, so
// that it happens once through a crash. A repeat is not acted on, and so cannot be
// answered: the answer is stored too, until it has been sent.
func (s *Session) Remember(r *link.Receipt, p *Publish) {
	if p.ID == 0 || p.remembered || r.Refusal != nil || !s.Outbox.Stored() {
		return
	}
	p.remembered = true
	b := r.Batch(s.registry.pool.Store)
	s.id.SetUnreleased(b, p.ID, true)
	if r.Answer != nil {
		s.id.SetAnswer(b, p.ID, saved.AnswerOf(r.Answer))
	}
}

// forgetAnswer deletes a remembered answer in the batch that queues it, so that it is sent once.
func (s *Session) forgetAnswer(r *link.Receipt, id uint16) {
	if r.Refusal == nil && s.Outbox.Stored() {
		s.id.SetAnswer(r.Batch(s.registry.pool.Store), id, nil)
	}
}

func (s *Session) noteUnreleased(id uint16, u unreleased) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unreleased == nil {
		s.unreleased = map[uint16]unreleased{}
	}
	s.unreleased[id] = u
	s.registry.setCharge(&s.idCharge, max(s.idCharge.size, perPacketID*limits.Bytes(len(s.unreleased))))
}

// noteRefused follows a PUBREC that refuses, after which no PUBREL comes.
func (s *Session) noteRefused(id uint16) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u, ok := s.unreleased[id]; ok {
		s.unreleased[id] = unreleased{digest: u.digest, refused: true}
		s.change(func(b *store.Batch) { s.id.SetUnreleased(b, id, false) })
	}
}

func (s *Session) forgetUnreleased(b *store.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.unreleased {
		s.id.SetUnreleased(b, id, false)
	}
}

// release takes a PUBREL. The client may use the packet id again after the
// PUBCOMP, so the store must have forgotten it by then.
func (c *Connection) release(id uint16) (slow func()) {
	s := c.session
	s.mu.Lock()
	_, known := s.unreleased[id]
	delete(s.unreleased, id)
	s.dropPacketIDs()
	s.mu.Unlock()
	a := ack{kind: packets.Pubcomp, id: id}
	if !known {
		a.Refusal = Refuse(packets.ErrPacketIdentifierNotFound)
	} else if c.open.Load() > 0 {
		c.open.Add(-1)
	}
	a.AfterCommit(s.change(func(b *store.Batch) {
		if known {
			s.id.SetUnreleased(b, id, false)
		}
	}))
	return c.acknowledge(&a)
}
