package bridge

import "math"

// trustedRun is how many packet ids in a row show that the far broker counts them up.
const trustedRun = 64

// An idRun notices messages that the far broker has dropped from a full queue. Mosquitto
// says nothing of that, but numbers a message before it drops it.
type idRun struct {
	last   uint16
	length int
}

// skippedBefore takes each packet id of a connection, and returns how many were left out just before it.
func (r *idRun) skippedBefore(id uint16) (skipped int) {
	const ids = math.MaxUint16 // there is no 0
	skipped = (int(id) - int(r.last) - 1 + ids) % ids
	trusted := r.length >= trustedRun
	r.last = id
	r.length++
	if skipped > 0 {
		r.length = 1
	}
	if !trusted || id == 1 || skipped > ids/2 { // a broker may start again, or take a freed id
		return 0
	}
	return skipped
}

// noteOverflow says the gap, if there is one before the message with this packet id.
func (l *link) noteOverflow(id uint16) {
	skipped := l.ids.skippedBefore(id)
	if skipped == 0 {
		return
	}
	l.dropped.Add(int64(skipped))
	l.log.Error("the far broker has dropped messages for a bridge; on Mosquitto, raise max_queued_messages",
		"messages", skipped)
	l.local.Missed(l.topics.broughtBy(l.topics.subscriptions(false)), "the far broker dropped some from its queue")
}
