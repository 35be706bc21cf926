package table

import "time"

// alarms say when each wait must next be looked at. An alarm may be early.
//
// Most waits end within moments, long before their deadline. A far alarm
// therefore stands in a plain list at first, and is sorted into the heap only if
// its wait is still there a little later.
type alarms struct {
	heap   []alarm
	far    []alarm
	sortAt time.Duration // when far is emptied into heap
}

type alarm struct {
	at   time.Duration
	slot int32
}

// sortAfter is the longest that an alarm stays unsorted.
const sortAfter = 250 * time.Millisecond

// A wait's alarm is an index of the heap, noAlarm, or the farPlace of an index of far.
const noAlarm = -1

func farPlace(i int32) int32 { return -2 - i } // its own inverse

// NextAlarm returns when Expire next has work to do, or 0 for never.
func (t *Table) NextAlarm() time.Duration {
	a := &t.alarms
	switch {
	case len(a.far) > 0 && (len(a.heap) == 0 || a.sortAt < a.heap[0].at):
		return a.sortAt
	case len(a.heap) > 0:
		return a.heap[0].at
	}
	return 0
}

// wakeBy has w looked at no later than at, unless that is 0.
func (t *Table) wakeBy(now time.Duration, w *Wait, at time.Duration) {
	a := &t.alarms
	if at == 0 || w.alarm >= 0 && a.heap[w.alarm].at <= at || w.alarm < noAlarm && a.far[farPlace(w.alarm)].at <= at {
		return
	}
	t.clearAlarm(w)
	if at-now <= 2*sortAfter {
		t.push(alarm{at, w.slot})
		return
	}
	if len(a.far) == 0 {
		a.sortAt = now + sortAfter
	}
	w.alarm, a.far = farPlace(int32(len(a.far))), append(a.far, alarm{at, w.slot})
}

func (t *Table) clearAlarm(w *Wait) {
	a, place := &t.alarms, w.alarm
	switch {
	case place >= 0:
		last := a.heap[len(a.heap)-1]
		a.heap = a.heap[:len(a.heap)-1]
		if int(place) < len(a.heap) {
			t.settle(int(place), last)
		}
	case place != noAlarm:
		last := a.far[len(a.far)-1]
		a.far[farPlace(place)], t.slots[last.slot].alarm = last, place
		a.far = a.far[:len(a.far)-1]
	}
	w.alarm = noAlarm
}

// takeDue clears the earliest alarm that has come, and returns its wait, or nil.
func (t *Table) takeDue(now time.Duration) *Wait {
	a := &t.alarms
	if len(a.far) > 0 && a.sortAt <= now {
		for _, far := range a.far {
			t.push(far)
		}
		a.far = a.far[:0]
	}
	if len(a.heap) == 0 || a.heap[0].at > now {
		return nil
	}
	w := t.slots[a.heap[0].slot]
	t.clearAlarm(w)
	return w
}

func (t *Table) push(added alarm) {
	t.alarms.heap = append(t.alarms.heap, added)
	t.settle(len(t.alarms.heap)-1, added)
}

// settle moves a hole in the heap to where moved belongs, and puts it there.
func (t *Table) settle(hole int, moved alarm) {
	heap := t.alarms.heap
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
