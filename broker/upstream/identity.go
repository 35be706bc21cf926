package upstream

import (
	"cmp"
	"crypto/rand"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// An identity is what a waiter keeps of itself from one start to the next.
type identity struct {
	// ClientID is the default. It is a secret, since whoever connects with it cuts the waiter off.
	ClientID string `json:"client_id"`
	// Store names the store in public, so that a standby knows whom it stands in for.
	Store string `json:"store"`
	// Left is the session that the broker may still keep.
	Left departure `json:"left,omitzero"`
}

const (
	identities  = store.Kind[identity](store.UpstreamSpace)
	identityKey = "waiter"
)

// loadIdentity makes one if there is none. Without a store it lasts as long as the process.
func (r *remote) loadIdentity(contents *store.Contents) error {
	stored, err := identities.Load(contents)
	if err != nil {
		return err
	}
	var found bool
	r.identity, found = stored[identityKey]
	if !found {
		r.identity.ClientID = "attesa-" + rand.Text()[:16] // 23 bytes, which every broker must take
	}
	if r.service.Store == nil {
		return nil
	}
	r.identity.Store = cmp.Or(r.identity.Store, loopback.NewName())
	r.rivals.Store = r.identity.Store
	if !found {
		r.storeIdentity()
	}
	if left := r.identity.Left; left.Session != "" { // it may have crashed, and no wait has been armed since
		r.noteEnded(left.Session, left.SignedOff)
	}
	return nil
}

// clientID is that of the main connection.
func (r *remote) clientID() string { return cmp.Or(r.upstream.ClientID, r.identity.ClientID) }

// StandsIn is for [link.Standby].
func (r *remote) StandsIn() bool { return r.rivals.StandsIn() }
