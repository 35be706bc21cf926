package bridge

import (
	"context"
	"time"
)

const (
	// confirmAfter gathers the changes made here that one round trip then confirms.
	confirmAfter = 500 * time.Millisecond
	// fetchLinger is how long the subscriptions that fetch retained messages are kept after
	// the last came. EMQX pauses for up to 10 s. Too short a time would only cost state.
	fetchLinger = 15 * time.Second
)

// listen subscribes, and then answers the far broker until active ends.
func (l *link) listen(active context.Context, p *plan) error {
	defer l.local.Deaf()
	if err := l.subscribe(active, p); err != nil {
		return err
	}
	l.local.Hearing(l.topics.broughtBy(p.refused))
	l.setConnected(nil)
	l.log.Info("a bridge is connected", "url", l.config.URL, "protocol", protocolName(l.mqtt5))

	var confirm <-chan time.Time
	linger := time.NewTimer(fetchLinger)
	defer linger.Stop()
	for {
		err := l.flushAcknowledgements()
		if err != nil {
			return err
		}
		select {
		case <-l.inbox.arrivals.Added():
		case <-l.askedFor:
			err = l.answerCatchUp(active)
		case <-l.Changes.toConfirm:
			if confirm == nil {
				confirm = time.After(confirmAfter)
			}
		case <-confirm:
			confirm = nil
			err = l.confirmChanges(active, p, linger)
		case <-linger.C:
			err = l.endFetch(p, linger)
		case <-active.Done():
			err = active.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (l *link) answerCatchUp(active context.Context) error {
	done := l.catchUp.Swap(nil)
	if done == nil {
		return nil
	}
	if err := l.drain(active); err != nil {
		return err
	}
	(*done)()
	return nil
}

// confirmChanges fetches the retained messages again if both sides have changed one at once.
func (l *link) confirmChanges(active context.Context, p *plan, linger *time.Timer) error {
	contested, err := l.Changes.confirm(func() error { return l.drain(active) })
	if err != nil || !contested {
		return err
	}
	linger.Reset(fetchLinger)
	_, err = l.fetch(p)
	return err
}

// endFetch leaves the subscriptions that fetch, unless they still bring a replay.
func (l *link) endFetch(p *plan, linger *time.Timer) error {
	if l.replayed.Swap(false) {
		linger.Reset(fetchLinger)
		return nil
	}
	if l.labels.plain.Load() {
		return nil
	}
	return l.unsubscribe(p.fetchFilters())
}
