package access

import (
	"slices"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Rights are those of one user, on one of its clients.
type Rights struct {
	*account
	clientID string
}

// An account is what all the clients of a user share.
type account struct {
	policy           *Policy
	open             bool
	user             User
	publish, receive grants
	deny             denials
	usesClientID     bool
	service          []class.Filter // the reserved topics that the user may read
	proof            *proof         // nil for a user who has no password
}

func newAccount(p *Policy, u User) *account {
	name := u.Name
	if u.Anonymous {
		name = ""
	}
	a := &account{
		policy:  p,
		user:    u,
		publish: newGrants(u.Publish, name),
		receive: newGrants(u.Receive, name),
		deny:    newDenials(u.Deny, name),
		service: []class.Filter{validFilter(p.prefix.ReplyTopic(u.Name, "#")), validFilter(p.prefix.StatusTopic())},
	}
	a.usesClientID = len(a.publish.patterns)+len(a.receive.patterns)+len(a.deny.patterns) > 0
	if u.Admin {
		a.service = append(a.service, validFilter(p.prefix.ErrorsTopic()))
	}
	if u.PasswordHash != "" {
		a.proof = proofOf(u.PasswordHash)
	}
	return a
}

// For returns the user's rights on the client with this id, which %c stands
// for. It allocates only if a grant has %c and the caller keeps the result.
func (r *Rights) For(clientID string) *Rights {
	if !r.usesClientID {
		return r
	}
	return &Rights{r.account, clientID}
}

// Admin reports whether the user may list and cancel anyone's waits.
func (r *Rights) Admin() bool { return r.open || r.user.Admin }

// Anonymous reports whether a listener lets clients in as this user with no login.
func (r *Rights) Anonymous() bool { return r.user.Anonymous }

// PublishByGet reports whether the user may publish with an HTTP GET.
func (r *Rights) PublishByGet() bool { return r.user.PublishByGet }

// PasswordHash lets a reload notice that a password has changed.
func (r *Rights) PasswordHash() string { return r.user.PasswordHash }

// MayPublish reports whether the user may send messages of class c. No grant
// Covers the service's own topics.
func (r *Rights) MayPublish(c class.Class) bool {
	return !r.policy.prefix.Reserves(c.Topic()) && (r.open || r.allows(&r.publish, c))
}

// MayReceive reports whether what is published on c's topic may reach the user.
func (r *Rights) MayReceive(c class.Class) bool {
	if r.open {
		return true
	}
	if r.policy.prefix.Reserves(c.Topic()) {
		return matchesAny(r.service, c) || r.user.Anonymous && r.OwnsReplyTopic(c.Topic())
	}
	return r.allows(&r.receive, c)
}

// MayReceiveAll reports whether the user surely may receive all that f selects.
func (r *Rights) MayReceiveAll(f class.Filter) bool {
	covers := func(grant class.Filter) bool { return grant.Covers(f) }
	return r.open || slices.ContainsFunc(r.receive.filters(r.clientID), covers) &&
		!slices.ContainsFunc(r.deny.filters(r.clientID), f.Overlaps)
}

// MayRead reports whether a queued reply with these sources may still reach the
// user. Every queue of replies asks this as one leaves it.
func (r *Rights) MayRead(s wire.Sources) bool {
	return r.open || s.All(r.For(s.ClientID()).MayReceive)
}

func (r *Rights) allows(g *grants, c class.Class) bool {
	return g.match(c, r.clientID) && !r.deny.match(c, r.clientID)
}

// MayListen reports whether f selects anything that the user may receive.
// A wait or subscription that passes still gets only what MayReceive allows.
func (r *Rights) MayListen(f class.Filter) bool {
	switch {
	case r.open || slices.ContainsFunc(r.service, f.Overlaps):
		return true
	case r.user.Anonymous && r.OwnsReplyTopic(f.Intersection(r.policy.replies).TopicFilter()):
		return true
	}
	return !r.policy.prefix.Reserves(f.TopicFilter()) && r.MayWait(f)
}

// MayWait is MayListen for waits, which never see the service's topics.
func (r *Rights) MayWait(f class.Filter) bool {
	if r.open {
		return true
	}
	denied := r.deny.filters(r.clientID)
	return slices.ContainsFunc(r.receive.filters(r.clientID), func(grant class.Filter) bool {
		return grant.Overlaps(f) && !slices.ContainsFunc(denied, func(d class.Filter) bool {
			return d.Covers(grant.Intersection(f))
		})
	})
}

// OwnsReplyTopic reports whether topic is a reply topic of this user. An
// anonymous user, whose clients do not know its name, has all that no other
// user owns.
func (r *Rights) OwnsReplyTopic(topic string) bool {
	owner, ok := r.policy.prefix.ReplyOwner(topic)
	return ok && (r.open || owner == r.user.Name && owner != "" || r.user.Anonymous && r.policy.users[owner] == nil)
}
