// Package access decides who may log in, publish and receive.
//
// A Policy is immutable: a reload builds a new one. Callers keep a user's name,
// not its Rights, so that each decision follows the policy of that moment.
package access

import (
	"slices"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A User is one entry of the configuration's users.
type User struct {
	Name         string
	PasswordHash string // bcrypt; empty for a user who has no password
	Publish      []class.Filter
	Receive      []class.Filter
	Admin        bool
}

// A Policy holds the users and their grants. With no users it allows everything.
type Policy struct {
	users    map[string]*Rights
	stranger *Rights // of any other name
	hashes   []string
}

// NewPolicy returns the policy for users, whose names must be topic levels.
func NewPolicy(prefix wire.Prefix, users []User) *Policy {
	p := &Policy{users: map[string]*Rights{}, stranger: &Rights{prefix: prefix, open: len(users) == 0}}
	for _, u := range users {
		r := &Rights{prefix: prefix, user: u}
		service := []string{prefix.ReplyTopic(u.Name, "#"), prefix.StatusTopic()}
		if u.Admin {
			service = append(service, prefix.ErrorsTopic())
		}
		for _, topics := range service {
			if f, err := class.FromTopicFilter(topics); err == nil {
				r.service = append(r.service, f)
			}
		}
		p.users[u.Name] = r
		if u.PasswordHash != "" {
			p.hashes = append(p.hashes, u.PasswordHash)
		}
	}
	return p
}

// Open reports whether there are no users, so that nothing is checked.
func (p *Policy) Open() bool { return p.stranger.open }

// Admits reports whether name may be connected.
func (p *Policy) Admits(name string) bool { return p.Open() || p.users[name] != nil }

// Rights returns what name may do. A name that is not listed may do nothing,
// unless the policy is open.
func (p *Policy) Rights(name string) *Rights {
	if r := p.users[name]; r != nil {
		return r
	}
	return p.stranger
}

// Rights are one user's.
type Rights struct {
	prefix  wire.Prefix
	open    bool
	user    User
	service []class.Filter // the reserved topics that the user may read
	login   lastLogin
}

// Admin reports whether the user may list and cancel anyone's waits.
func (r *Rights) Admin() bool { return r.open || r.user.Admin }

// PasswordHash lets a reload notice that a password has changed.
func (r *Rights) PasswordHash() string { return r.user.PasswordHash }

// MayPublish reports whether the user may send messages of class c. No grant
// covers the service's own topics.
func (r *Rights) MayPublish(c class.Class) bool {
	return !r.prefix.Reserves(c.Topic()) && (r.open || matchesAny(r.user.Publish, c))
}

// MayReceive reports whether what is published on c's topic may reach the user.
func (r *Rights) MayReceive(c class.Class) bool {
	if r.open {
		return true
	}
	if r.prefix.Reserves(c.Topic()) {
		return matchesAny(r.service, c)
	}
	return matchesAny(r.user.Receive, c)
}

// MayListen reports whether f selects anything that the user may receive.
// A wait or subscription that passes still gets only what MayReceive allows.
func (r *Rights) MayListen(f class.Filter) bool {
	return r.open || slices.ContainsFunc(r.service, f.Overlaps) ||
		!r.prefix.Reserves(f.TopicFilter()) && slices.ContainsFunc(r.user.Receive, f.Overlaps)
}

// MayWait is MayListen for waits, which never see the service's topics.
func (r *Rights) MayWait(f class.Filter) bool {
	return r.open || slices.ContainsFunc(r.user.Receive, f.Overlaps)
}

// OwnsReplyTopic reports whether topic is a reply topic of this user.
func (r *Rights) OwnsReplyTopic(topic string) bool {
	owner, ok := r.prefix.ReplyOwner(topic)
	return ok && (r.open || owner == r.user.Name && owner != "")
}

func matchesAny(grants []class.Filter, c class.Class) bool {
	return slices.ContainsFunc(grants, func(f class.Filter) bool { return f.Matches(c) })
}
