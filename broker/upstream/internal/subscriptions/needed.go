package subscriptions

// Needed returns the filters of the widest trees that are needed, which are disjoint.
func (set *Set) Needed() []string { return set.root.appendNeeded(nil) }

func (t *Tree) appendNeeded(filters []string) []string {
	if t.isNeeded() {
		return append(filters, t.Filter())
	}
	for _, child := range t.children {
		filters = child.appendNeeded(filters)
	}
	return filters
}
