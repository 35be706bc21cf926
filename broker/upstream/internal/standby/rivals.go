// Package standby keeps one waiter serving a prefix, and has the others wait their turn.
package standby

import (
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// ErrRival is why a waiter does not serve.
var ErrRival = errors.New("another waiter serves this prefix; " +
	"this one stands by until that one stops, unless you give it a waiter.prefix of its own")

// CallTopic is where a waiter asks whether another serves the prefix.
func CallTopic(prefix wire.Prefix) string { return loopback.Topic(prefix, "call") }

// AnswerTopic is where that one sends its status, apart from the topic that every client reads.
func AnswerTopic(prefix wire.Prefix) string { return loopback.Topic(prefix, "answer") }

// maxRivals is how many other processes are remembered.
const maxRivals = 64

// Rivals is what this process knows of the others on its prefix. It outlasts
// every connection, and is safe for concurrent use.
type Rivals struct {
	Name   string // of this process; every instance starts with it
	Store  string // the public name of its store, if it has one
	Prefix wire.Prefix
	// Comeback is how long a waiter may need to find a broker that has returned.
	Comeback time.Duration
	Log      *slog.Logger
	Stats    *stats.Stats
	// Leased says that a lease decides which of those with this store serves, whatever they say.
	Leased bool

	standby atomic.Bool            // it has heard another waiter serve, and has not served since
	first   atomic.Pointer[string] // the store of the latest that it heard serve; nil if it never has

	mu    sync.Mutex
	names []string // of those last seen
}

// NoteServing says that this process has gone online.
func (r *Rivals) NoteServing() { r.standby.Store(false) }

// ReadStatus also reports whether the status is that of another process, online.
func (r *Rivals) ReadStatus(payload []byte) (p wire.Presence, rival bool) {
	_ = json.Unmarshal(payload, &p) // anything else is nobody's status
	return p, p.Status == wire.Online && wire.CheckLevel(p.Instance) == nil && !strings.HasPrefix(p.Instance, r.Name)
}

// Note counts the process that an instance belongs to, and reports whether it is new.
func (r *Rivals) Note(instance string) bool {
	name := strings.Clone(instance[:min(len(instance), loopback.NameLength)])
	r.mu.Lock()
	defer r.mu.Unlock()
	if name == r.Name || slices.Contains(r.names, name) {
		return false
	}
	r.names = append(r.names, name)
	if len(r.names) > maxRivals {
		r.names = r.names[1:]
	}
	r.Stats.Rivals.Add(1)
	return true
}
