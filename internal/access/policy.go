// Package access decides who may log in, publish and receive.
//
// A Policy is immutable: a reload builds a new one. Callers keep a user's name,
// not its Rights, so that each decision follows the policy of that moment.
package access

import (
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A User is one entry of the configuration's users. In its filters, %u stands
// for the user's name and %c for a client's id.
type User struct {
	Name         string
	PasswordHash string // one that CheckHash accepts; empty for a user who has no password
	Publish      []class.Filter
	Receive      []class.Filter
	Deny         []class.Filter // beats Publish and Receive
	Admin        bool
	PublishByGet bool
	Anonymous    bool // some listener's anonymous_user
}

// A Policy holds the users and their grants. With no users it allows everything.
type Policy struct {
	prefix   wire.Prefix
	users    map[string]*Rights
	stranger *Rights // of any other name
	hashes   []string
	replies  class.Filter // every reply topic
}

// NewPolicy returns the policy for users, whose names must be topic levels.
func NewPolicy(prefix wire.Prefix, users []User) *Policy {
	p := &Policy{prefix: prefix, users: map[string]*Rights{}, replies: validFilter(prefix.ReplyTopic("+", "#"))}
	p.stranger = &Rights{account: &account{policy: p, open: len(users) == 0}}
	for _, u := range users {
		p.users[u.Name] = &Rights{account: newAccount(p, u)}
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

// Rights returns what name may do with no client id. A name that is not listed
// may do nothing, unless the policy is open.
func (p *Policy) Rights(name string) *Rights {
	if r := p.users[name]; r != nil {
		return r
	}
	return p.stranger
}
