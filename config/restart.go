package config

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"slices"
)

// NeedsRestart returns the keys whose change from c to next a reload cannot
// apply. If there are none, next may replace c while the service runs.
func (c *Config) NeedsRestart(next *Config) []string {
	var keys []string
	fixed := func(key string, same bool) bool {
		if !same {
			keys = append(keys, key)
		}
		return same
	}
	if fixed("listeners", len(c.Listeners) == len(next.Listeners)) {
		for i, a := range c.Listeners {
			b, key := next.Listeners[i], fmt.Sprintf("listeners[%d]", i)
			fixed(key+".address", a.Address == b.Address)
			fixed(key+".tls", (a.TLS == nil) == (b.TLS == nil))
			fixed(key+".websocket", (a.WebSocket == nil) == (b.WebSocket == nil))
		}
	}
	if a, b := c.Upstream, next.Upstream; fixed("upstream", (a == nil) == (b == nil)) && a != nil {
		fixed("upstream.url", slices.Equal(a.URLs, b.URLs))
		fixed("upstream.client_id", a.ClientID == b.ClientID)
		fixed("upstream.username", a.Username == b.Username)
		fixed("upstream.password_file", a.Password == b.Password)
		fixed("upstream.tls", sameClientTLS(a.TLS, b.TLS))
		fixed("upstream.jetstream", sameJetStream(a.JetStream, b.JetStream))
		fixed("upstream.qos", a.QoS == b.QoS)
		fixed("upstream.subscribe", slices.Equal(a.Subscribe, b.Subscribe))
		fixed("upstream.max_queued_messages", a.MaxQueuedMessages == b.MaxQueuedMessages)
	}
	// A file that is half saved has no users either, and must not open the broker.
	fixed("users", len(c.Users) == 0 || len(next.Users) > 0 || next.AllowAnonymous)
	fixed("waiter.prefix", c.Waiter.Prefix == next.Waiter.Prefix)
	fixed("data_dir", c.DataDir == next.DataDir)
	if a, b := c.HTTP, next.HTTP; fixed("http", (a == nil) == (b == nil)) && a != nil {
		fixed("http.address", a.Address == b.Address)
		fixed("http.tls", (a.TLS == nil) == (b.TLS == nil))
	}
	fixed("log.format", c.Log.JSON == next.Log.JSON)
	return keys
}

func sameClientTLS(a, b *tls.Config) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.RootCAs.Equal(b.RootCAs) && a.ServerName == b.ServerName && slices.Equal(a.NextProtos, b.NextProtos) &&
		slices.EqualFunc(clientChain(a), clientChain(b), bytes.Equal)
}

// clientChain returns the certificates that c would show now.
func clientChain(c *tls.Config) [][]byte {
	if c.GetClientCertificate == nil {
		return nil
	}
	own, _ := c.GetClientCertificate(nil) // which never fails
	return own.Certificate
}
