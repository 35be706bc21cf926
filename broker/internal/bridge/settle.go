package bridge

// This file is what becomes of a message once the far broker has answered, or hung up.

import (
	"errors"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// settleAll takes the answers in order, and returns the messages that got none.
func (p *pass) settleAll() (unanswered []*departure) {
	for d := range p.inFlight {
		if len(unanswered) > 0 || p.Await(d.answer) != nil { // none is removed out of turn
			unanswered = append(unanswered, d)
		} else {
			p.suspects.answered(d)
			p.settle(d, p.Terms().MaxQoS > 0)
		}
		<-p.window
		p.answered.Done()
	}
	return unanswered
}

// settle acts on the answer to a message. One that has overtaken a refused message of its
// topic is sent again, so that it has the last word. Those at QoS 0 the connection counts.
func (p *pass) settle(d *departure, acknowledged bool) {
	if r, refused := p.refusals.of(d.Topic); refused && r.holds(d.number) {
		p.setAside(d, &r)
		return
	}
	if refusal := d.answer.Refusal(); refusal != nil {
		p.refuse(d, refusal.Error(), false)
		return
	}
	if acknowledged {
		p.sent.Add(1)
	}
	p.remove(d)
}

// blame looks among the messages on which a connection has ended for one that was refused.
func (p *pass) blame(unanswered []*departure) {
	err := p.Err()
	mayBeRefusal := errors.Is(err, mqttconn.ErrHungUp) || errors.Is(err, mqttconn.ErrUnanswered)
	if len(unanswered) == 0 || !mayBeRefusal {
		return
	}
	if blamed := p.suspects.hungUp(unanswered); !blamed {
		return
	}
	reason := "the connection ends each time that it is sent: the far broker refuses it, or the link cannot carry it"
	if refusal, said := errors.AsType[mqttconn.Refusal](err); said {
		reason = refusal.Error()
	}
	p.refuse(unanswered[0], reason, true)
}

func (p *pass) refuse(d *departure, reason string, hangUp bool) {
	due, isNew := p.refusals.add(d, reason, hangUp)
	switch {
	case due.IsZero() && hangUp: // it is not known to be refused, so it stays
		return
	case due.IsZero():
		p.drop(d, "a bridge dropped a refused message, because too many topics are refused")
		return
	case isNew:
		p.log.Error("a bridge could not send a message; its topic steps aside, and is tried again later",
			"topic", d.Topic, "bytes", len(d.Payload), "reason", reason)
	}
	p.endBy(due, d.retry)
	r, _ := p.refusals.of(d.Topic)
	p.setAside(d, &r)
}

// setAside leaves a message for a later pass, unless other topics need its room.
func (p *pass) setAside(d *departure, r *refusal) {
	if r.pause >= longRefused && p.queue.NearlyFull() {
		d.retry = false // the topic is still refused
		p.drop(d, "a bridge dropped a message of a topic that has long been refused, because its queue is nearly full")
		return
	}
	p.queue.SetAside(d.ID)
	p.refusals.noteSetAside()
}

func (p *pass) drop(d *departure, text string) {
	p.dropped.Add(1)
	p.log.Warn(text, "topic", d.Topic)
	p.remove(d)
}

func (p *pass) remove(d *departure) {
	if d.retry {
		p.refusals.remove(d.Topic)
	}
	if d.Retain {
		p.Changes.left(d.Topic)
	}
	p.queue.Remove(d.ID)
}
