package log

import (
	"slices"
	"sort"
)

// A run is a range of a queue's entries. In the index, they stand in this order
// in one segment, among other things.
type run struct {
	first, end uint64 // end is the index after the last
	bytes      int64  // close to their sizes' sum

	segment *segment
	start   int64  // the offset of the entry that began the run, though that may be gone
	blocks  uint64 // a bit for each of the segment's blocks in which one of them starts
}

// runs are in order, and none is empty.
type runs []run

// from returns the place of the first run that has index or a later one.
func (rs runs) from(index uint64) int {
	if len(rs) == 0 || rs[0].end > index {
		return 0
	}
	return sort.Search(len(rs), func(i int) bool { return rs[i].end > index })
}

// holding returns the run that has index, or nil.
func (rs runs) holding(index uint64) *run {
	if i := rs.from(index); i < len(rs) && rs[i].first <= index {
		return &rs[i]
	}
	return nil
}

// add takes a run whose indexes are not there yet.
func (rs *runs) add(r run) {
	i := len(*rs)
	if i > 0 && (*rs)[i-1].end > r.first {
		i = rs.from(r.first)
	}
	if i == 0 || (*rs)[i-1].end != r.first || (*rs)[i-1].segment != r.segment {
		*rs = slices.Insert(*rs, i, r)
		return
	}
	before := &(*rs)[i-1]
	before.end = r.end
	before.bytes += r.bytes
	before.blocks |= r.blocks
}

// remove takes out an index that is there, and returns by how much its run's
// bytes fell: about size, and for a run's last entry all that was left.
func (rs *runs) remove(index uint64, size int64) int64 {
	i := rs.from(index)
	r := &(*rs)[i]
	if r.end-r.first == 1 {
		size = r.bytes
		rs.delete(i)
		return size
	}
	size = min(size, r.bytes)
	r.bytes -= size
	switch index {
	case r.first:
		r.first++
	case r.end - 1:
		r.end--
	default:
		after := *r
		after.first = index + 1
		r.bytes = int64(float64(r.bytes) * float64(index-r.first) / float64(r.end-r.first-1))
		r.end = index
		after.bytes -= r.bytes
		*rs = slices.Insert(*rs, i+1, after)
	}
	return size
}

func (rs *runs) delete(i int) {
	switch {
	case len(*rs) == 1 && cap(*rs) > 4:
		*rs = nil
	case i == 0 && len(*rs) > 1:
		(*rs)[0] = run{}
		*rs = (*rs)[1:]
	default:
		*rs = slices.Delete(*rs, i, i+1)
	}
}
