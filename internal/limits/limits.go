// Package limits names every bound on what can grow, with its default.
package limits

import (
	"fmt"
	"strings"
	"time"
)

// Bytes is a size in bytes.
type Bytes int64

// Units of size.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// String spells the size as the configuration does.
func (b Bytes) String() string {
	switch {
	case b >= GiB && b%GiB == 0:
		return fmt.Sprintf("%dGiB", b/GiB)
	case b >= MiB && b%MiB == 0:
		return fmt.Sprintf("%dMiB", b/MiB)
	case b >= KiB && b%KiB == 0:
		return fmt.Sprintf("%dKiB", b/KiB)
	}
	return fmt.Sprintf("%dB", int64(b))
}

// Limits are the values under the configuration's limits key. Each field's key
// is its name in snake case.
type Limits struct {
	Memory Bytes // of the whole process; 0 if it is not set. See Within

	MaxPacketSize   Bytes         // one incoming MQTT packet, or HTTP body
	MaxConnectSize  Bytes         // the first packet, before anyone has logged in
	ConnectTimeout  time.Duration // from accepting a connection to its login
	MaxConnections  int
	MaxSessions     int           // connected and offline together; past it, none may outlast its connection
	MaxSessionBytes Bytes         // wills, topic aliases, QoS 2 packet ids and long filters together
	SessionExpiry   time.Duration // how long an offline session is kept
	StallTimeout    time.Duration // how long a reader may take nothing of what is queued for it

	MaxTopicLength            int // in bytes; for filters too
	MaxTopicDepth             int // in levels; for filters too
	MaxSubscriptions          int
	MaxSubscriptionsPerClient int
	MaxTopics                 int // whose latest message is remembered
	MaxRetained               int
	MaxRetainedBytes          Bytes
	MaxQueuedBytesPerClient   Bytes
	MaxQueuedBytes            Bytes
	MaxStoredBytesPerClient   Bytes // a session's queue on disk
	MaxStoredBytes            Bytes

	MaxRequestSize    Bytes
	MaxFilters        int // in one condition; also the classes of one message
	MaxConditions     int // in one any_of or all_of
	MaxTests          int // in one where
	MaxWaits          int // stored outcomes count too
	MaxWaitsPerClient int
	MaxWaitBytes      Bytes // conditions, all_of progress and stored outcomes together

	MaxLease  time.Duration
	MaxHolds  int // the requests that wait for one count too
	MaxQueues int
}

// Default returns the limits that apply when the configuration names none.
func Default() Limits {
	return Limits{
		MaxPacketSize:   8 * MiB,
		MaxConnectSize:  64 * KiB,
		ConnectTimeout:  10 * time.Second,
		MaxConnections:  20_000,
		MaxSessions:     100_000,
		MaxSessionBytes: 256 * MiB,
		SessionExpiry:   14 * 24 * time.Hour,
		StallTimeout:    30 * time.Second,

		MaxTopicLength:            1024,
		MaxTopicDepth:             64,
		MaxSubscriptions:          1_000_000,
		MaxSubscriptionsPerClient: 10_000,
		MaxTopics:                 10_000,
		MaxRetained:               100_000,
		MaxRetainedBytes:          32 * MiB, // so that all fit in one subscriber's queue
		MaxQueuedBytesPerClient:   64 * MiB,
		MaxQueuedBytes:            256 * MiB,
		MaxStoredBytesPerClient:   256 * MiB,
		MaxStoredBytes:            1 * GiB,

		MaxRequestSize:    512 * KiB,
		MaxFilters:        32,
		MaxConditions:     2048, // a fleet of 1,000, each with its failure
		MaxTests:          32,
		MaxWaits:          2_000_000,
		MaxWaitsPerClient: 100_000,
		MaxWaitBytes:      256 * MiB,

		MaxLease:  time.Hour,
		MaxHolds:  100_000,
		MaxQueues: 1000,
	}
}

// CheckTopic refuses a topic or topic filter that is too long or too deep.
func (l *Limits) CheckTopic(topic string) error {
	topic = strings.TrimSuffix(topic, "/#") // a tree is as deep as its root
	if len(topic) > l.MaxTopicLength {
		return fmt.Errorf("a topic of %d bytes is over limits.max_topic_length (%d)", len(topic), l.MaxTopicLength)
	}
	if levels := strings.Count(topic, "/") + 1; levels > l.MaxTopicDepth {
		return fmt.Errorf("a topic of %d levels is over limits.max_topic_depth (%d)", levels, l.MaxTopicDepth)
	}
	return nil
}
