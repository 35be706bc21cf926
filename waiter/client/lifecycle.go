package client

import (
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// maxArmings stops a durable request that gets its connection closed every
	// time from being sent for ever.
	maxArmings = 3
	// resumePause comes before each new attempt to reach a durable wait.
	resumePause = 100 * time.Millisecond
)

// run sees a wait through to its end: on one link or, if it is durable, on
// as many as it takes.
func (w *Wait) run(l *link) {
	if !w.durable {
		w.runOnce(l, l.replyTo)
		return
	}
	err := w.runDurable(l)
	for tries := 1; !w.client.isFinal(err) && (queue.IsClosed(w.armed) || tries < maxArmings); tries++ {
		if !pause(w.ctx, resumePause) {
			break
		}
		if queue.IsClosed(w.armed) {
			l, err = w.client.reachFirst(w.ctx)
		} else {
			l, err = w.client.reachWaiter(w.ctx)
		}
		if err == nil {
			err = w.runDurable(l)
		}
	}
	if w.ctx.Err() != nil {
		err = context.Cause(w.ctx)
	}
	w.leave(err)
}

func (w *Wait) runOnce(l *link, replyTo string) {
	w.link.Store(l)
	stopListening := l.listen(route{replyTo, w.id}, w.receive)
	l.unsettled.Add(1)
	err := w.sendAndHold(l, replyTo)
	w.stop(err)
	// The route stays open meanwhile, so a match that beats the cancel counts.
	// At Close, the link cancels all of its waits in one request.
	if w.hasOutcome() || w.client.ctx.Err() == nil && w.withdraw(l, replyTo) == nil {
		l.unsettled.Add(-1)
	}
	stopListening()
	w.leave(err)
}

func (w *Wait) runDurable(l *link) error {
	w.link.Store(l)
	topic := l.prefix.ReplyTopicForID(l.user, w.id)
	defer l.listen(route{topic: topic}, w.receive)()
	defer l.unsubscribe(topic)
	if err := l.subscribe(w.ctx, topic); err != nil {
		return err
	}
	err := w.sendAndHold(l, topic)
	if w.isStray() {
		_ = w.withdraw(l, topic) // at worst it stays until its timeout
	}
	return err
}

// sendAndHold sends the request, and returns why the wait has left this link.
func (w *Wait) sendAndHold(l *link, replyTo string) error {
	request, answered := w.nextSending()
	if err := l.ask(w.ctx, wire.OpWait, request, replyTo, answered); err != nil {
		return err
	}
	if w.follow && l.presence.Mode != wire.Embedded {
		w.watchBursts(l)
	}
	select {
	case <-w.changedRequest:
		return w.sendAndHold(l, replyTo)
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
}

// withdraw cancels the wait at the waiter.
func (w *Wait) withdraw(l *link, replyTo string) error {
	ctx, cancel := context.WithTimeout(l.ctx, l.answer)
	defer cancel()
	_, err := l.call(ctx, wire.OpCancel, cancelRequest(replyTo, w.id))
	return err
}

// leave frees the wait's id, and ends it with err unless it has an outcome.
func (w *Wait) leave(err error) {
	w.mu.Lock()
	w.fail(err)
	if w.overdue != nil {
		w.overdue.Stop()
	}
	w.mu.Unlock()

	w.client.mu.Lock()
	delete(w.client.waits, w.waitKey)
	w.client.mu.Unlock()
	close(w.gone)
}
