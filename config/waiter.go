package config

import (
	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/waiter"
)

// WaiterSettings returns the part of the configuration that a waiter needs.
// It is for this module's own use.
func (c *Config) WaiterSettings() *waiter.Settings {
	return &waiter.Settings{
		Prefix:         c.Waiter.Prefix,
		DefaultTimeout: c.Waiter.DefaultTimeout,
		ResultTTL:      c.Waiter.ResultTTL,
		Limits:         c.Limits,
		Access:         access.NewPolicy(c.Waiter.Prefix, c.Users),
		Certificates:   c.describeCertificates,
	}
}
