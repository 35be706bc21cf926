package bridge

// This file tells a replay from a live message.
//
// A subscription that keeps the retain flag cannot: both have it. So where the far
// broker has subscription identifiers, each filter is held twice. The lasting
// subscription has an identifier, its label, and asks for no replay, so all that has the
// label is live, however long it was queued there. A passing one, at QoS 0 and with
// no label, fetches the retained messages. It spells the filter differently, so that
// neither replaces the other, even on a broker that labels a replay late, as EMQX does.
//
// Elsewhere the one subscription does not keep the flag, which then marks a replay.

import (
	"hash/crc32"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// labelOf returns a filter's subscription identifier, which is the same in every run.
func labelOf(filter string) int {
	const largest = 1<<28 - 1
	return int(crc32.ChecksumIEEE([]byte(filter))%largest) + 1
}

// respelled returns other filters that together select all that these do.
func respelled(filters ...string) (others []string) {
	for _, f := range filters {
		switch parent, isTree := strings.CutSuffix(f, "/#"); {
		case f == "#":
			others = append(others, "+/#")
		case isTree && parent != "":
			others = append(others, parent, parent+"/+/#")
		case isTree:
			others = append(others, "/+/#")
		default:
			others = append(others, f+"/#")
		}
	}
	return others
}

// labels judges the messages of one connection.
type labels struct {
	ours map[int]bool // set before the first message

	plain  atomic.Bool // the subscriptions have no labels
	mixed  atomic.Bool // the far queue may hold live messages from before they had
	latest struct {    // live message, which comes once for each subscription that it matches
		digest uint64
		labels []int
	}
}

// judge reports false for a second copy of a live message.
func (ls *labels) judge(m *mqttconn.Message) (kind Kind, wanted bool) {
	switch {
	case ls.ours[m.SubscriptionID]:
		return Live, !ls.isCopy(m)
	case m.Retain && (len(m.Payload) > 0 || m.Skipped): // an empty one is never stored, so never replayed
		return Replayed, true
	case ls.plain.Load():
		return Unflagged, true
	default:
		return Live, m.QoS > 0 && ls.mixed.Load()
	}
}

func (ls *labels) isCopy(m *mqttconn.Message) bool {
	if len(ls.ours) == 1 {
		return false
	}
	latest, digest := &ls.latest, digestOf(m)
	isCopy := digest == latest.digest && !slices.Contains(latest.labels, m.SubscriptionID)
	if !isCopy {
		latest.digest, latest.labels = digest, latest.labels[:0]
	}
	latest.labels = append(latest.labels, m.SubscriptionID)
	return isCopy
}
