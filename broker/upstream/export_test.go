package upstream

import (
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/waiter"
)

// Waiter returns the broker's waiter.
func (b *Broker) Waiter() *waiter.Waiter { return service.Of(b).Waiter }

// Plain returns the broker as HTTP publishes through it.
func (b *Broker) Plain() link.Plain { return service.Of(b).Broker.(link.Plain) }
