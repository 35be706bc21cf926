package store

import (
	"maps"
	"strconv"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store/log"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// WillRecord starts the name of each of the broker's records that is a will. One
// that damage may have brought back is deleted, since the start would publish it.
const WillRecord = 'w'

// SessionRecord starts the name of each of the broker's records that says whose a queue is.
const SessionRecord = 's'

// isVital reports whether a record's loss would cost more than itself, such as a whole queue.
func isVital(k log.Key) bool {
	return k.Space == HoldSpace || k.Space == recordSpace && k.Name != "" && k.Name[0] == SessionRecord
}

// restoredName is a file that only a backup has, and that the first start on it removes.
const restoredName = "attesa.restored"

// rewoundKey has [Store.Rewound], as nanoseconds in decimal.
var rewoundKey = log.Key{Space: clockSpace, Name: "rewound"}

// Rewound returns when the store was last opened after a restore or a salvage, on
// the clock of Now. It may then have forgotten promises that somebody still relies on.
func (s *Store) Rewound() (at time.Duration, ever bool) { return s.rewound, s.rewound != 0 }

// settle takes out of a restored or salvaged store's contents what can no longer
// be trusted, and writes that. If a crash comes first, the next start does it again.
func (o opening) settle(c *Contents) {
	o.rewound = c.rewound
	restored := o.dir.Has(restoredName)
	if !restored && !c.Gap && len(c.lost) == 0 && o.Damage() == nil {
		return
	}
	damaged := c.Gap || len(c.lost) > 0
	o.rewound = o.Now()
	b := Batch{Sync: true}
	b.changes.Put(rewoundKey, Message{Shared: strconv.AppendInt(nil, int64(o.rewound), 10)})
	waits := o.interruptWaits(c, &b)
	marked := c.markStaleRetained(&b)
	wills := c.dropStaleWills(&b)
	for k := range c.lost {
		if k.Space != waitSpace {
			b.changes.Delete(k)
		}
	}
	b.changes.Settle()
	if restored {
		o.Log.Warn("data_dir was restored from a backup; what happened after that was taken is forgotten")
		b.Then = func(error) {
			_ = o.dir.Remove(restoredName) // if it stays, the next start is only as careful
		}
	}
	o.Apply(&b)
	if !damaged {
		return
	}
	o.witness.count(func(d *wire.Damage) {
		d.Waits = waits
		d.Records += wills
		d.Unknown = d.Unknown || c.Gap
	})
	o.Log.Warn("because data_dir was damaged, what may be out of date is not acted on",
		"waits_ended", waits, "retained_that_meet_no_wait", marked, "wills_dropped", wills)
}

const damagedWait = "data_dir was damaged, so it is not known how this wait ended; cancel it to start afresh"

// interruptWaits ends each wait whose record may be out of date, an outcome too:
// that may have been collected, and its id used again. One of which only the key is
// left is kept without a request. It returns how many waits were so ended.
func (o opening) interruptWaits(c *Contents, b *Batch) (n int) {
	c.addLostWaits(o.Now())
	for _, w := range c.Waits {
		k := waitKey(w.Key)
		mayLackPiece := c.Gap && w.Outcome == nil && len(w.Memory) > 0
		if !c.lost[k] && !c.maybeStale[k] && !mayLackPiece {
			continue
		}
		delete(c.lost, k)
		w.Deadline = max(w.Deadline, o.Now()+o.ResultTTL)
		w.Progress, w.Memory, w.Read = nil, nil, false
		b.SetRead(w.Key, false)
		w.Outcome = new(wire.Interruption(w.ID, damagedWait))
		w.Outcome.Quoted, w.Outcome.Gap = []class.Class{}, true
		b.SaveWait(new(*w)) // a copy, since the caller may change w before it is written
		n++
	}
	return n
}

// addLostWaits adds the waits that have no record left.
func (c *Contents) addLostWaits(now time.Duration) {
	lost := maps.Clone(c.lost)
	for _, w := range c.Waits {
		delete(lost, waitKey(w.Key))
	}
	for k := range lost {
		if k.Space == waitSpace {
			c.Waits = append(c.Waits, &wire.DurableWait{Key: waitNamed(k), Since: now})
		}
	}
}

func (c *Contents) markStaleRetained(b *Batch) (n int) {
	for _, m := range c.Retained {
		if c.maybeStale[log.Key{Space: retainedSpace, Name: m.Topic}] {
			m.MaybeStale = true
			b.Retain(m.Topic, m)
			n++
		}
	}
	return n
}

func (c *Contents) dropStaleWills(b *Batch) (n int) {
	for k := range c.maybeStale {
		if k.Space == recordSpace && k.Name != "" && k.Name[0] == WillRecord {
			delete(c.Records, k.Name)
			b.Delete(k.Name)
			n++
		}
	}
	return n
}
