package session

import "github.com/attesa-mqtt/attesa/internal/wire"

// Client describes the session, but for its waits.
func (s *Session) Client() wire.Client {
	client := wire.Client{
		ID:            s.ClientID,
		User:          s.User,
		Subscriptions: int(s.subscriptions.Load()),
		Queued:        s.Outbox.Len(),
		Dropped:       s.Outbox.Dropped(),
		Published:     s.publishes.Load(),
		Refused:       s.refusals.Load(),
		Persistent:    true,
	}
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	client.Since, client.Left = s.since.UTC(), s.left
	if c := s.holder; c != nil && c.auth != nil {
		client.Connected = true
		client.Address = c.auth.Remote().String()
		client.Protocol = c.protocol()
		client.Persistent = c.persistent
	}
	return client
}
