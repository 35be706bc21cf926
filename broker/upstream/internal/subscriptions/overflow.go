package subscriptions

// Matching counts the subscriptions by which a topic may arrive.
func (set *Set) Matching(topic string) int { return len(set.appendLive(nil, topic)) }

// LatestJoined returns the newest of those, or nil. It is the one that replayed the topic.
func (set *Set) LatestJoined(topic string) (latest *Tree) {
	for _, t := range set.appendLive(nil, topic) {
		if latest == nil || t.joinNumber > latest.joinNumber {
			latest = t
		}
	}
	return latest
}

// Pin keeps a held tree for as long as the connection lasts. It reports whether that is a change.
func (set *Set) Pin(t *Tree) bool {
	if !t.isHeld() || t.permanent || t.pinned {
		return false
	}
	set.pin(t, t.chargedTo)
	t.each(set.tidy)
	return true
}

// ServedBefore reports whether any wait counted on its messages before t was joined.
func (set *Set) ServedBefore(t *Tree) (earlier bool) {
	set.EachNeed(func(n *Need) { earlier = earlier || n.served && n.servedAt < t.joinNumber })
	return earlier
}
