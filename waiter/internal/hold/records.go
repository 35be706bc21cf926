package hold

// This file has the records, which are JSON. What a release wrote must always open.

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// The first word of a key says which record it has.
const (
	countersKey = "counters"
	leaseKey    = "lease"
	holdKind    = "hold"
	queueKind   = "queue"
	stateKind   = "state"
	retryKind   = "retry"
)

func holdKey(f wire.Fence) string           { return holdKind + "." + f.String() }
func queueKey(q QueueID) string             { return fmt.Sprintf("%s.%d", queueKind, q) }
func stateKey(q QueueID) string             { return fmt.Sprintf("%s.%d", stateKind, q) }
func retryKey(q QueueID, seq uint64) string { return fmt.Sprintf("%s.%d.%d", retryKind, q, seq) }

// counters are stored with every grant. Damage that costs the last hold costs them
// too, so they are also stored under leaseKey whenever the longest lease grows.
type counters struct {
	Fence        wire.Fence    `json:"fence"` // the last that was given
	LongestLease time.Duration `json:"longest_lease_ns"`
	Rewound      time.Duration `json:"rewound_ns,omitempty"` // the last [Stored.Rewound] that was acted on
	Paused       bool          `json:"paused,omitempty"`     // the next start must pause too
}

type holdRecord struct {
	Fence   wire.Fence    `json:"fence"`
	Lease   time.Duration `json:"lease_ns"`
	User    string        `json:"user,omitempty"`
	ReplyTo string        `json:"reply_to,omitempty"`
	ID      string        `json:"id,omitempty"`

	Lock     string `json:"lock,omitempty"` // its topic
	ClientID string `json:"client_id,omitempty"`
	Slots    int    `json:"slots,omitempty"`
	Slot     int    `json:"slot,omitempty"`
	Revoked  bool   `json:"revoked,omitempty"`

	Queue    QueueID       `json:"queue,omitempty"`
	Seq      uint64        `json:"seq,omitempty"`
	Attempt  int           `json:"attempt,omitempty"`
	Attempts int           `json:"attempts,omitempty"` // as the request allowed
	Worker   string        `json:"worker,omitempty"`
	Pause    time.Duration `json:"pause_ns,omitempty"` // the job's last
	Gap      bool          `json:"gap,omitempty"`
}

// retry returns the record with which a hold's job would go out again at once.
func (h *holdRecord) retry() retryRecord {
	return retryRecord{Queue: h.Queue, Seq: h.Seq, Attempts: h.Attempt, Pause: h.Pause, Gap: h.Gap}
}

type queueRecord struct {
	ID      QueueID `json:"id"`
	User    string  `json:"user,omitempty"`
	Name    string  `json:"name"`
	Request []byte  `json:"request"` // the one that created it, as it was sent

	Since time.Duration `json:"since_ns,omitempty"`
}

// A queueState is the part of a queue that changes.
type queueState struct {
	ID        QueueID       `json:"id"`
	LastSeq   uint64        `json:"last_seq,omitempty"` // of the newest job, if that is gone
	Missed    bool          `json:"missed,omitempty"`   // no stored job says so yet
	Skipped   bool          `json:"skipped,omitempty"`  // a stored job was lost, and none has gone out since
	IdleSince time.Duration `json:"idle_since_ns,omitempty"`
}

type retryRecord struct {
	Queue    QueueID       `json:"queue"`
	Seq      uint64        `json:"seq"`
	Attempts int           `json:"attempts"` // so far
	Pause    time.Duration `json:"pause_ns,omitempty"`
	Due      time.Duration `json:"due_ns,omitempty"`
	Gap      bool          `json:"gap,omitempty"`
}

// A record is a pointer to one of the types above.
type record interface{ isRecord() }

func (*counters) isRecord()    {}
func (*holdRecord) isRecord()  {}
func (*queueRecord) isRecord() {}
func (*queueState) isRecord()  {}
func (*retryRecord) isRecord() {}

func (r *Registry) put(key string, value record) {
	text, _ := json.Marshal(value) // none of the types can fail
	e := r.effect()
	e.Changes.Records = append(e.Changes.Records, Record{key, text})
}

func (r *Registry) erase(key string) {
	e := r.effect()
	e.Changes.Records = append(e.Changes.Records, Record{Key: key})
}
