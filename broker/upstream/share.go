package upstream

import "github.com/attesa-mqtt/attesa/internal/wire"

// A share is what one user's waits take of the subscriptions. Without users,
// all waits have the same one.
type share struct {
	needs   map[*tree]int // except below a permanent tree
	pinned  int
	joining int
}

func (ts *trees) shareOf(user string) *share {
	if ts.shares[user] == nil {
		if ts.shares == nil {
			ts.shares = map[string]*share{}
		}
		ts.shares[user] = &share{needs: map[*tree]int{}}
	}
	return ts.shares[user]
}

// shareNeeding returns the share of a user who needs t. A permanent tree is nobody's.
func (ts *trees) shareNeeding(t *tree) *share {
	if !t.permanent {
		for n := range t.needs {
			return ts.shareOf(n.user)
		}
	}
	return &share{}
}

// admit bounds the subscriptions, for each user and in all. Stored waits, which
// resume offline, are exempt.
func (r *remote) admit(user string, t *tree) *wire.Error {
	const hint = "name their common root in upstream.subscribe"
	ts, own, l := &r.trees, r.trees.shareOf(user), r.limits()
	switch {
	case r.online.Load() == nil, own.needs[t] > 0, t.within(func(at *tree) bool { return at.permanent || at.pinned }):
		return nil
	case isFull(l.MaxSubscriptionsPerClient, len(own.needs), own.pinned, own.joining):
		return wire.Errorf(wire.Limit, "this user's waits already need limits.max_subscriptions_per_client (%d) trees of the upstream broker; %s", l.MaxSubscriptionsPerClient, hint)
	case !t.isNeeded() && isFull(l.MaxSubscriptions, ts.needed, ts.pinned, ts.root.joiningBelow):
		return wire.Errorf(wire.Limit, "waits already need limits.max_subscriptions (%d) trees of the upstream broker; %s", l.MaxSubscriptions, hint)
	default:
		return nil
	}
}

// isFull also counts the trees that are pinned or being joined, which outlast their waits.
func isFull(limit, needed, pinned, joining int) bool {
	return max(needed, pinned, joining/2) >= limit
}
