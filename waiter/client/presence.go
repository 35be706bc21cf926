package client

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func (l *link) notePresence(payload []byte) {
	var presence wire.Presence
	online := json.Unmarshal(payload, &presence) == nil && presence.Status == wire.Online
	switch {
	case !queue.IsClosed(l.online):
		if online {
			l.presence = presence
			close(l.online)
		}
	case !online:
		l.end(interrupted("the waiter went offline"))
	case presence.Instance != l.presence.Instance:
		l.end(interrupted("the waiter restarted, or its broker dropped messages"))
	default:
		l.signOfLife.Store(new(time.Now()))
	}
}

func (l *link) showedLifeSince(t time.Time) bool {
	last := l.signOfLife.Load()
	return last != nil && last.After(t)
}

// watchWaiter notices a waiter that has died without its will, as one does
// together with its node of a cluster. It asks to cancel a wait that never was.
func (l *link) watchWaiter() {
	for pause(l.ctx, l.probe) {
		l.mu.Lock()
		listening := len(l.routes) > 0
		l.mu.Unlock()
		if !listening || !queue.IsClosed(l.online) || l.presence.Mode == wire.Embedded {
			continue
		}
		asked := time.Now()
		_, err := l.call(l.ctx, wire.OpCancel, cancelRequest(l.replyTo, newName()))
		if errors.Is(err, errNoAnswer) && pause(l.ctx, l.grace) && !l.showedLifeSince(asked) {
			l.end(interrupted("the waiter has stopped answering"))
		}
	}
}
