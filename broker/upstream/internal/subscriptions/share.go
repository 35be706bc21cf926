package subscriptions

import (
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A share is what one user's waits take of the subscriptions. Without users,
// all waits have the same one.
type share struct {
	needs   map[*Tree]int // except below a permanent tree
	pinned  int
	joining int
}

func (set *Set) shareOf(user string) *share {
	if set.shares[user] == nil {
		if set.shares == nil {
			set.shares = map[string]*share{}
		}
		set.shares[user] = &share{needs: map[*Tree]int{}}
	}
	return set.shares[user]
}

// shareNeeding returns the share of a user who needs t. A permanent tree is nobody's.
func (set *Set) shareNeeding(t *Tree) *share {
	if !t.permanent {
		for n := range t.needs {
			return set.shareOf(n.User)
		}
	}
	return &share{}
}

// admit bounds the subscriptions, for each user and in all.
func (set *Set) admit(user string, t *Tree, l *limits.Limits) *wire.Error {
	const hint = "name their common root in upstream.subscribe"
	own := set.shareOf(user)
	switch {
	case l == nil, own.needs[t] > 0, t.within(func(at *Tree) bool { return at.permanent || at.pinned }):
		return nil
	case isFull(l.MaxSubscriptionsPerClient, len(own.needs), own.pinned, own.joining):
		return wire.Errorf(wire.Limit, "this user's waits already need limits.max_subscriptions_per_client "+
			"(%d) trees of the upstream broker; %s", l.MaxSubscriptionsPerClient, hint)
	case !t.isNeeded() && isFull(l.MaxSubscriptions, set.needed, set.pinned, set.root.joiningBelow):
		return wire.Errorf(wire.Limit, "waits already need limits.max_subscriptions "+
			"(%d) trees of the upstream broker; %s", l.MaxSubscriptions, hint)
	default:
		return nil
	}
}

// isFull also counts the trees that are pinned or being joined, which outlast their waits.
func isFull(limit, needed, pinned, joining int) bool {
	return max(needed, pinned, joining/2) >= limit
}
