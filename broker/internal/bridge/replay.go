package bridge

import (
	"hash/maphash"
	"sync"
)

// maxTopics bounds each set of topics that a replay remembers.
const maxTopics = 1 << 20

// A verdict says what a message from the far side is.
type verdict uint8

const (
	live     verdict = iota
	replayed         // retained at some time in the past, or possibly so
	returned         // the replay of what this bridge has just sent
)

// A replay tells the retained messages that a subscription brings from live ones,
// which at a bridge's protocol level look the same. A message that could be either
// counts as replayed: taking an old one for new would end a wait falsely.
type replay struct {
	seed maphash.Seed

	mu        sync.Mutex
	ambiguous bool // the retain flag may mean a replay
	begun     bool
	seen      map[uint64]struct{} // topics that have come retained since begin
	count     int                 // of them, and of all that found no room there
	sent      map[uint64]struct{} // topics that were sent retained; nil after end
}

// newReplay starts before the subscription. The far session's queue is live, unless
// an earlier connection may have left a replay in it. On a plain connection only a
// replay has the flag.
func newReplay(plain, pastReplay bool) *replay {
	r := &replay{seed: maphash.MakeSeed(), ambiguous: plain || !pastReplay}
	if !plain {
		r.seen, r.sent = map[uint64]struct{}{}, map[uint64]struct{}{}
	}
	return r
}

func (r *replay) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ambiguous, r.begun = true, true
}

func (r *replay) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ambiguous, r.seen, r.sent = false, nil, nil
}

func (r *replay) topicsSeen() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count
}

// noteSent records a retained message on its way out, which no replay may overwrite.
func (r *replay) noteSent(m Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch topic := maphash.String(r.seed, m.Topic); {
	case len(m.Payload) == 0 && !r.begun: // there will be nothing to replay
		delete(r.sent, topic)
	case r.sent != nil && len(r.sent) < maxTopics:
		r.sent[topic] = struct{}{}
	}
}

func (r *replay) judge(m Message) verdict {
	if !m.Retain || len(m.Payload) == 0 { // an empty one clears, and is never stored
		return live
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ambiguous {
		return live
	}
	topic := maphash.String(r.seed, m.Topic)
	if _, again := r.seen[topic]; again || !r.begun || r.seen == nil {
		return replayed
	}
	r.count++
	if len(r.seen) < maxTopics {
		r.seen[topic] = struct{}{}
	}
	if _, ours := r.sent[topic]; ours {
		return returned
	}
	return replayed
}
