package wire

import "time"

// A Departure is the end of a client's last connection.
type Departure struct {
	At      time.Time `json:"at"`
	Address string    `json:"address"`
	Reason  string    `json:"reason"`
}

// A Refusal is something that a client was not allowed to do, once or again and again.
type Refusal struct {
	Kind     string    `json:"kind"` // as in the metrics
	ClientID string    `json:"client_id,omitempty"`
	User     string    `json:"user,omitempty"` // of a login, only a name that is listed
	Address  string    `json:"address,omitempty"`
	Reason   string    `json:"reason"`
	At       time.Time `json:"at"` // of the latest
	Count    uint64    `json:"count"`
}

// Fitting returns the first items, as many as have room bytes of JSON.
func Fitting[T any](items []T, room int) []T {
	for i := range items {
		room -= len(JSON(items[i])) + len(",")
		if room < 0 {
			return items[:i]
		}
	}
	return items
}
