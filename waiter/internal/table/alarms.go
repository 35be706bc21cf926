package table

import "time"

// alarms are a heap that says when each wait must next be looked at. An alarm may be early.
type alarms []alarm

type alarm struct {
	at   time.Duration
	slot int32
}

// noAlarm is the place in the heap of a wait that has none.
const noAlarm = -1

// NextAlarm returns when Expire next has work to do, or 0 for never.
func (t *Table) NextAlarm() time.Duration {
	if len(t.alarms) == 0 || t.replaying {
		return 0
	}
	return t.alarms[0].at
}

// wakeBy has w looked at no later than at, unless that is 0.
func (t *Table) wakeBy(w *Wait, at time.Duration) {
	if at == 0 || w.alarm != noAlarm && t.alarms[w.alarm].at <= at {
		return
	}
	t.clearAlarm(w)
	added := alarm{at, w.slot}
	t.alarms = append(t.alarms, added)
	t.settle(len(t.alarms)-1, added)
}

func (t *Table) clearAlarm(w *Wait) {
	if w.alarm == noAlarm {
		return
	}
	last := t.alarms[len(t.alarms)-1]
	t.alarms = t.alarms[:len(t.alarms)-1]
	if hole := int(w.alarm); hole < len(t.alarms) {
		t.settle(hole, last)
	}
	w.alarm = noAlarm
}

// takeDue clears the earliest alarm that has come, and returns its wait, or nil.
func (t *Table) takeDue(now time.Duration) *Wait {
	if len(t.alarms) == 0 || t.alarms[0].at > now {
		return nil
	}
	w := t.slots[t.alarms[0].slot]
	t.clearAlarm(w)
	return w
}

// settle moves a hole in the heap to where moved belongs, and puts it there.
func (t *Table) settle(hole int, moved alarm) {
	heap := t.alarms
	fill := func(from int) {
		heap[hole] = heap[from]
		t.slots[heap[hole].slot].alarm, hole = int32(hole), from
	}
	for hole > 0 && moved.at < heap[(hole-1)/2].at {
		fill((hole - 1) / 2)
	}
	for child := 2*hole + 1; child < len(heap); child = 2*hole + 1 {
		if child+1 < len(heap) && heap[child+1].at < heap[child].at {
			child++
		}
		if moved.at <= heap[child].at {
			break
		}
		fill(child)
	}
	heap[hole], t.slots[moved.slot].alarm = moved, int32(hole)
}
