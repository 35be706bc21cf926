package wire

import (
	"fmt"
	"strings"
)

// Damage is what damage to data_dir has cost since the service started.
type Damage struct {
	Files    int `json:"files"`    // that were found damaged
	Messages int `json:"messages"` // lost from queues, counted once for each queue
	Retained int `json:"retained"`
	Waits    int `json:"waits"`   // durable ones, that were lost or interrupted
	Records  int `json:"records"` // of any other kind, such as wills
	// Unknown says that more may have been lost, and that nothing says what.
	Unknown bool `json:"unknown,omitempty"`
}

// String says it to people.
func (d Damage) String() string {
	var lost []string
	add := func(n int, one, many string) {
		if n == 1 {
			lost = append(lost, "1 "+one)
		} else if n > 1 {
			lost = append(lost, fmt.Sprint(n, " ", many))
		}
	}
	add(d.Messages, "queued message", "queued messages")
	add(d.Retained, "retained message", "retained messages")
	add(d.Waits, "durable wait", "durable waits")
	add(d.Records, "other record", "other records")
	if d.Unknown {
		lost = append(lost, "an unknown number of changes")
	}
	if lost == nil {
		return "damage was found, and cost nothing"
	}
	return "damage cost " + strings.Join(lost, ", ")
}
