package wire

import "github.com/attesa-mqtt/attesa/waiter/class"

// Heeds reports whether m can make any difference to c.
func (c *Condition) Heeds(m *Message) bool {
	return class.Selects(c.Filters, m.Classes) && (c.MindsFailures() || c.Where.Hold(&m.Read().Fields))
}

// MindsFailures reports whether a message that fails where matters to c too. An
// index by its tests would hide just the message that breaks a for.
func (c *Condition) MindsFailures() bool {
	return c.For > 0 || c.From != nil || c.Merge || c.Together && c.Silent == 0 && len(c.Where) > 0
}

// Remembers reports whether c keeps something for each class.
func (c *Condition) Remembers() bool { return c.Silent > 0 || c.MindsFailures() }
