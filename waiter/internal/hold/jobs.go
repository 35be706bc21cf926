package hold

// This file chooses the job that goes out next, and says what follows an attempt.

import (
	"cmp"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// The pause before a job goes out again doubles from the first of these to the second.
const (
	ShortestPause = time.Second
	LongestPause  = 5 * time.Minute
)

// MaxRetries is how many of a queue's jobs may wait for another attempt. While
// that many do, no job has its first.
const MaxRetries = 10_000

// How far a queue reads ahead.
const (
	readCount = 128
	readBytes = 64 << 10
)

// readAgainAfter is the pause after a read that has failed.
const readAgainAfter = time.Second

// jobs is what a queue has in memory of the jobs that nobody holds.
type jobs struct {
	ahead      []*Job // those that were never tried, oldest first
	aheadBytes int
	cursor     uint64          // the seq at which reading ahead goes on
	more       bool            // the store may have jobs from there on
	tried      map[uint64]bool // before the restart, so that reading ahead passes over them
	newest     uint64          // the greatest seq that is known

	retries map[uint64]*retry
	due     []*retry // those whose pause is over, oldest first

	reading   bool // a Read is unanswered, or has just failed
	readAgain alarm
}

// A retry is a job that has gone out, and is to go out again.
type retry struct {
	record retryRecord
	job    *Job // nil until it has been read again
	pause  alarm
}

func (r *Registry) serveQueue(now time.Duration, q *Queue) {
	if q.closed {
		return
	}
	for r.hasNext(q) {
		req := r.next(&q.line)
		if req == nil {
			break
		}
		r.giveNext(q, req)
	}
	r.read(q)
	r.watchIdleness(now, q)
}

// hasNext reports whether the job whose turn it is can go out now.
func (r *Registry) hasNext(q *Queue) bool {
	switch {
	case r.jobBytes > r.Limits.MaxWaitBytes && len(q.held) > 0:
		return false
	case len(q.due) > 0:
		return q.due[0].job != nil
	default:
		return len(q.ahead) > 0 && len(q.retries) < MaxRetries
	}
}

// giveNext grants the next job, or drops it if the user may no longer have it.
func (r *Registry) giveNext(q *Queue, req *Request) {
	job, before := r.takeNext(q)
	if r.world.Shown(q, job) == nil {
		r.jobBytes -= job.size
		r.lose(q, Loss{Seq: job.Seq, Cause: Withdrawn})
		return
	}
	h := &Hold{queue: q, job: job, record: holdRecord{
		Queue:    q.ID,
		Seq:      job.Seq,
		Attempt:  before.Attempts + 1,
		Attempts: req.Attempts,
		Worker:   req.Worker,
		Pause:    before.Pause,
		Gap:      job.Gap || before.Gap || q.state.Skipped,
	}}
	if q.state.Skipped {
		q.state.Skipped = false
		r.saveState(q)
	}
	q.seat(h)
	r.grant(req, h)
}

func (r *Registry) takeNext(q *Queue) (job *Job, before retryRecord) {
	if len(q.due) > 0 {
		t := q.due[0]
		job, t.job = t.job, nil
		r.forgetRetry(q, t)
		return job, t.record
	}
	job = q.ahead[0]
	q.ahead[0], q.ahead = nil, q.ahead[1:]
	q.aheadBytes -= int(job.size)
	return job, retryRecord{}
}

func (q *Queue) seat(h *Hold) {
	q.held[h.record.Seq] = h
	if h.record.Worker != "" {
		q.working[h.record.Worker] = h
	}
}

// endAttempt finishes the job of a hold that has ended, gives it up, or has it go out again.
func (r *Registry) endAttempt(now time.Duration, h *Hold, how ending) {
	q, rec := h.queue, &h.record
	delete(q.held, rec.Seq)
	delete(q.working, rec.Worker)
	r.jobBytes -= h.job.size
	r.touch(&q.line)

	next := rec.retry()
	switch {
	case q.closed:
		return
	case how == released:
		r.effects.Finished++
		r.remove(q, rec.Seq)
		return
	case how == unheard:
		next.Attempts--
	case rec.Attempts > 0 && rec.Attempt >= rec.Attempts:
		r.lose(q, Loss{Seq: rec.Seq, Cause: GivenUp, Attempts: rec.Attempt})
		return
	case how == failed, how == ranOut && rec.Attempt >= 2:
		next.Pause = min(max(2*rec.Pause, ShortestPause), LongestPause)
		next.Due = now + next.Pause
	}
	r.put(retryKey(q.ID, next.Seq), &next)
	r.addRetry(now, q, next)
}

func (r *Registry) addRetry(now time.Duration, q *Queue, record retryRecord) {
	t := &retry{record: record}
	q.retries[record.Seq] = t
	t.pause.ring = func(time.Duration) {
		at, _ := q.findDue(t)
		q.due = slices.Insert(q.due, at, t)
		r.touch(&q.line)
	}
	if record.Due <= now {
		t.pause.ring(now)
	} else {
		r.alarms.start(&t.pause, min(record.Due, now+LongestPause))
	}
}

func (q *Queue) findDue(t *retry) (at int, found bool) {
	return slices.BinarySearchFunc(q.due, t, func(a, b *retry) int { return cmp.Compare(a.record.Seq, b.record.Seq) })
}

func (r *Registry) forgetRetry(q *Queue, t *retry) {
	if at, found := q.findDue(t); found {
		q.due = slices.Delete(q.due, at, at+1)
	}
	r.unload(t)
	r.alarms.stop(&t.pause)
	delete(q.retries, t.record.Seq)
	r.erase(retryKey(q.ID, t.record.Seq))
}

func (r *Registry) unload(t *retry) {
	if t.job != nil {
		r.jobBytes -= t.job.size
		t.job = nil
	}
}

// remove takes a job out of the store. The store forgets the seq of a job that it
// no longer has, so the newest is noted.
func (r *Registry) remove(q *Queue, seq uint64) {
	e := r.effect()
	e.Changes.Removed = append(e.Changes.Removed, JobID{q.ID, seq})
	if seq >= q.newest {
		q.state.LastSeq = seq
		r.saveState(q)
	}
}

func (r *Registry) lose(q *Queue, loss Loss) {
	loss.Queue = q
	r.remove(q, loss.Seq)
	r.effects.Lost = append(r.effects.Lost, loss)
	if loss.Cause != GivenUp {
		r.skip(q)
	}
}

// skip has the next job that goes out say that something before it is missing.
func (r *Registry) skip(q *Queue) {
	if !q.state.Skipped {
		q.state.Skipped = true
		r.saveState(q)
	}
}

// read asks for the job whose turn it is, or else for more to have at hand.
func (r *Registry) read(q *Queue) {
	var read Read
	switch {
	case q.reading || !q.inUse():
		return
	case len(q.due) > 0 && q.due[0].job == nil && q.Len() > 0:
		read = Read{Queue: q, From: q.due[0].record.Seq, Count: 1, Bytes: readBytes, retry: q.due[0]}
	case q.more && len(q.ahead) <= readCount/2 && q.aheadBytes <= readBytes/2:
		read = Read{Queue: q, From: q.cursor, Count: readCount, Bytes: readBytes}
		q.more = false
	default:
		return
	}
	q.reading = true
	e := r.effect()
	e.Reads = append(e.Reads, read)
}

// Loaded answers a Read.
func (r *Registry) Loaded(read Read, found []StoredJob) {
	q := read.Queue
	q.reading = false
	if q.closed {
		return
	}
	r.touch(&q.line)
	if read.retry != nil {
		r.loadRetry(q, read.retry, found)
		return
	}
	for _, stored := range found {
		q.cursor, q.newest, q.more = stored.Seq+1, max(q.newest, stored.Seq), true
		if q.tried[stored.Seq] {
			continue
		}
		if job := r.load(q, stored); job != nil {
			q.ahead = append(q.ahead, job)
			q.aheadBytes += int(job.size)
		}
	}
}

func (r *Registry) loadRetry(q *Queue, t *retry, found []StoredJob) {
	t.job = r.load(q, only(t.record.Seq, found))
	if t.job == nil {
		r.forgetRetry(q, t)
	}
}

// only returns the job with this seq, which has no data unless it is the first that was found.
func only(seq uint64, found []StoredJob) StoredJob {
	if len(found) > 0 && found[0].Seq == seq {
		return found[0]
	}
	return StoredJob{Seq: seq}
}

// load returns nil for a job that cannot be read, which is then lost.
func (r *Registry) load(q *Queue, stored StoredJob) *Job {
	job, ok := decodeJob(stored.Data)
	if !ok {
		r.lose(q, Loss{Seq: stored.Seq, Cause: Unreadable})
		return nil
	}
	job.Seq, job.size = stored.Seq, limits.Bytes(len(stored.Data))
	r.jobBytes += job.size
	return job
}

// LoadFailed answers a Read that is to be tried again.
func (r *Registry) LoadFailed(now time.Duration, read Read) {
	q := read.Queue
	q.more = true
	q.readAgain.ring = func(time.Duration) {
		q.reading = false
		r.touch(&q.line)
	}
	r.alarms.start(&q.readAgain, now+readAgainAfter)
}

// unread lets go of the jobs that were read and have not gone out.
func (r *Registry) unread(q *Queue) {
	for _, t := range q.due {
		r.unload(t)
	}
	if len(q.ahead) > 0 {
		q.cursor, q.more = q.ahead[0].Seq, true
	}
	r.jobBytes -= limits.Bytes(q.aheadBytes)
	q.ahead, q.aheadBytes = nil, 0
}
