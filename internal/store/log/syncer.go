package log

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

// errUnwritten stands for the writer's error where only its presence matters.
var errUnwritten = errors.New("it is not written yet")

// unawaitedDelay is how long a log that syncs before every commit leaves a change
// unsynced whose commit nobody waits for.
const unawaitedDelay = time.Second

// A job is what the writer tells the syncer.
type job struct {
	end     position // of the log
	changed bool     // something was written that is worth a sync
	opened  []segmentFile
	retired []uint64 // segments to remove once end is synced
	written []*turn  // of this job or of earlier ones
	err     error    // why something is still unwritten
	mended  bool     // all that was held has been written

	turns           []*turn
	applied, queued *Commit
	last            bool
}

func (j *job) needsSync() bool {
	return j.last || j.mended || len(j.retired) > 0 || len(j.written) > 0 ||
		slices.ContainsFunc(j.turns, func(t *turn) bool { return t.changes })
}

// A syncer syncs the log, and ends the commits that wait for that.
type syncer struct {
	log      *Log
	unsynced *unsynced
	wake     queue.Signal

	mu         sync.Mutex
	jobs       []job
	applied    []*Commit // that end with the next sync
	end        position
	opened     []segmentFile
	dirtySince time.Time // zero while all is synced, or being synced
	delay      time.Duration
	synced     position
	salt       salt // set before any file comes

	// The rest is its goroutine's own.
	files   []segmentFile // from the one that synced is in
	retired []uint64
	held    []*turn
	failed  error
}

// resume says how far the log was synced when it became writable.
func (y *syncer) resume(synced stamp) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.salt, y.synced = synced.salt, synced.position
}

func (y *syncer) position() position {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.synced
}

func (y *syncer) submit(j *job) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.end, y.opened = j.end, append(y.opened, j.opened...)
	if j.changed && y.dirtySince.IsZero() {
		y.dirtySince = time.Now()
		y.wake.Raise()
	}
	if j.applied != nil {
		y.applied = append(y.applied, j.applied)
		if j.applied.awaited.Load() || y.dirtySince.IsZero() {
			y.wake.Raise()
		}
	}
	if delay := cmp.Or(time.Duration(y.log.syncDelay.Load()), unawaitedDelay); delay != y.delay {
		y.delay = delay
		y.wake.Raise()
	}
	if j.changed && y.unsynced.isLarge() {
		y.wake.Raise()
	}
	if j.queued != nil || j.needsSync() {
		y.jobs = append(y.jobs, *j)
		y.wake.Raise()
	}
}

func (y *syncer) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := false; !last; {
		select {
		case <-y.wake:
		case <-timer.C:
		}
		jobs, applied, end, due := y.take(timer)
		if due {
			y.sync(end)
		}
		for i := range jobs {
			y.retired = append(y.retired, jobs[i].retired...)
		}
		if y.failed != nil {
			timer.Reset(retryEvery)
		} else {
			y.removeRetired()
		}
		for _, c := range applied {
			c.finish(withoutPath(y.failed))
		}
		if len(jobs) == 0 && len(y.held) > 0 {
			y.endTurns(&job{err: errUnwritten})
		}
		for i := range jobs {
			y.finish(&jobs[i])
			last = jobs[i].last
		}
		if due {
			y.log.wake.Raise() // to mark it in the log
		}
	}
	if y.failed == nil && len(y.files) > 0 {
		y.log.dir.saveCheckpoint(stamp{y.salt, y.synced})
	}
	y.closeFiles(len(y.files))
}

// take returns the jobs, the commits to end, and whether to sync up to end first.
// If that is for later, it sets the timer.
func (y *syncer) take(timer *time.Timer) (jobs []job, applied []*Commit, end position, due bool) {
	y.mu.Lock()
	defer y.mu.Unlock()
	jobs, y.jobs = y.jobs, nil
	y.files, y.opened = append(y.files, y.opened...), nil
	isDirty := !y.dirtySince.IsZero()
	// A tenth of the delay is left for the sync itself.
	left := y.delay - y.delay/10 - time.Since(y.dirtySince)
	if isDirty && left > 0 && !y.isUrgent(jobs) {
		timer.Reset(left)
		return jobs, nil, y.end, false
	}
	applied, y.applied, y.dirtySince = y.applied, nil, time.Time{}
	return jobs, applied, y.end, isDirty || y.failed != nil
}

func (y *syncer) isUrgent(jobs []job) bool {
	return y.failed != nil || y.unsynced.isLarge() ||
		len(jobs) > 0 && len(y.applied) > 0 || // a turn ends after the commits before it
		slices.ContainsFunc(jobs, func(j job) bool { return j.needsSync() }) ||
		slices.ContainsFunc(y.applied, func(c *Commit) bool { return c.awaited.Load() })
}

func (y *syncer) sync(end position) {
	from := y.position()
	err := y.syncFiles(from, end)
	if err != nil || y.failed != nil {
		y.failed = err
		y.log.report(&y.log.syncFailure, err)
	}
	if err != nil {
		return
	}
	y.mu.Lock()
	y.synced = end
	y.mu.Unlock()
	y.unsynced.forgetBefore(end)
	if end.segment != from.segment {
		y.log.dir.saveCheckpoint(stamp{y.salt, end})
		y.closeFiles(len(y.files) - 1)
	}
}

func (y *syncer) syncFiles(from, end position) error {
	for _, file := range y.files {
		if y.failed != nil {
			if err := y.rewrite(file, from, end); err != nil {
				return err
			}
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	if end.segment == from.segment {
		return nil
	}
	return y.log.dir.Sync()
}

// rewrite writes a file's part of this range again, after a sync has failed. What
// the copy had no room for is read back, and is damage if the system has dropped it.
func (y *syncer) rewrite(file segmentFile, from, end position) error {
	info, err := os.Stat(y.log.dir.segmentPath(file.number))
	if err != nil {
		return err
	}
	_, _, size := y.log.index.extent(file.number) // the file itself may have fallen back
	part := span{0, max(size, info.Size())}
	if file.number == from.segment {
		part.from = from.offset
	}
	if file.number == end.segment {
		part.to = end.offset
	}
	if err := y.unsynced.writeTo(file, part.to); err != nil {
		return err
	}
	err = rewrite(y.log.dir, file, part)
	if isDamage(err) {
		err = cmp.Or(y.log.salvageSegment(file.number), rewrite(y.log.dir, file, part))
	}
	return err
}

func (y *syncer) closeFiles(n int) {
	for _, file := range y.files[:n] {
		_ = file.Close() // the sync has said all that there is to say
	}
	y.files = slices.Delete(y.files, 0, n)
}

// removeRetired goes in order, so that a power cut leaves no gap in the log.
// What it cannot remove is tried again after the next sync.
func (y *syncer) removeRetired() {
	dir := y.log.dir
	for len(y.retired) > 0 {
		number := y.retired[0]
		if dir.removeIfThere(outlineName(number)) != nil || dir.removeIfThere(segmentName(number)) != nil {
			return
		}
		if dir.Sync() != nil {
			return
		}
		y.retired = y.retired[1:]
	}
}

func (y *syncer) finish(j *job) {
	err := cmp.Or(j.err, withoutPath(y.failed))
	y.endTurns(j)
	if j.last {
		y.log.lost = err
	}
	if len(y.held) == 0 {
		err = nil
	}
	j.queued.finish(err)
}
