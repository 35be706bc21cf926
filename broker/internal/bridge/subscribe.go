package bridge

import (
	"context"
	"time"
)

const (
	// replayPause is how long a replay must have brought no new topic to be over.
	replayPause = 200 * time.Millisecond
	// maxHeadStart is how long the queue may be sent before the bridge subscribes.
	maxHeadStart = 30 * time.Second
)

// subscribe asks for receive, and returns once the retained messages that this
// replays have all come. What the far session had queued comes before them.
func (l *link) subscribe(active context.Context) error {
	filters := l.topics.subscriptions()
	if len(filters) == 0 {
		return nil
	}
	if _, _, overlap := l.topics.overlap(); overlap {
		// The replay would undo a change here that is still on its way there.
		if err := l.acknowledgeUntil(active, l.idle, time.After(maxHeadStart)); err != nil {
			return err
		}
	}
	if err := l.drain(active); err != nil {
		return err
	}

	l.pastReplay = false
	l.replay.begin()
	suback := l.Subscribe(1, filters...)
	if err := l.Await(suback); err != nil {
		return err
	}
	for _, filter := range suback.Refused() {
		l.log.Error("the far broker refused a bridge's subscription; nothing of it is received", "filter", filter)
	}
	if l.plain {
		return nil
	}
	for seen := -1; seen != l.replay.topicsSeen(); {
		if err := l.drain(active); err != nil {
			return err
		}
		seen = l.replay.topicsSeen()
		if err := l.acknowledgeUntil(active, nil, time.After(replayPause)); err != nil {
			return err
		}
		if err := l.drain(active); err != nil {
			return err
		}
	}
	l.replay.end()
	l.pastReplay = true
	return nil
}

// drain returns once the far session's queue has been empty. A broker sends as many
// messages as its window allows, so that is when a round of acknowledgements
// brings none, or fewer than an earlier round did.
func (l *link) drain(active context.Context) error {
	for window := 0; active.Err() == nil; {
		if err := l.flushAcknowledgements(); err != nil {
			return err
		}
		if err := l.Sync(l.topics.unused()); err != nil {
			return err
		}
		came := l.inbox.arrivals.Len()
		if came == 0 || came < window {
			return nil
		}
		window = came
	}
	return active.Err()
}
