package table

// deadlines is a container/heap of the waits that have one, earliest first.
type deadlines []*Wait

func (d deadlines) Len() int           { return len(d) }
func (d deadlines) Less(i, j int) bool { return d[i].deadline < d[j].deadline }

func (d deadlines) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].heapIndex, d[j].heapIndex = int32(i), int32(j)
}

func (d *deadlines) Push(x any) {
	w := x.(*Wait)
	w.heapIndex, *d = int32(len(*d)), append(*d, w)
}

func (d *deadlines) Pop() any {
	last := len(*d) - 1
	w := (*d)[last]
	(*d)[last], *d = nil, (*d)[:last]
	return w
}
