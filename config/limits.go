package config

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/limits"
)

const (
	largestPacket = 256 * limits.MiB // what MQTT can express
	largestString = math.MaxUint16   // likewise
	largestStore  = 1024 * limits.GiB
	smallestSize  = 64 // any less holds no useful packet or request
)

// A limit is one key under limits, with its field: a size, a count or a time.
type limit struct {
	key   string
	size  *limits.Bytes
	count *int
	time  *time.Duration
	most  int64
}

// limitsOf lists every limit but memory, which decides their defaults.
func limitsOf(l *limits.Limits) []limit {
	return []limit{
		{key: "max_packet_size", size: &l.MaxPacketSize, most: int64(largestPacket)},
		{key: "max_connect_size", size: &l.MaxConnectSize, most: int64(largestPacket)},
		{key: "connect_timeout", time: &l.ConnectTimeout},
		{key: "max_connections", count: &l.MaxConnections, most: math.MaxInt32},
		{key: "max_sessions", count: &l.MaxSessions, most: math.MaxInt32},
		{key: "max_session_bytes", size: &l.MaxSessionBytes, most: int64(largestStore)},
		{key: "session_expiry", time: &l.SessionExpiry},
		{key: "stall_timeout", time: &l.StallTimeout},

		{key: "max_topic_length", count: &l.MaxTopicLength, most: largestString},
		{key: "max_topic_depth", count: &l.MaxTopicDepth, most: 1024},
		{key: "max_subscriptions", count: &l.MaxSubscriptions, most: math.MaxInt32},
		{key: "max_subscriptions_per_client", count: &l.MaxSubscriptionsPerClient, most: math.MaxInt32},
		{key: "max_topics", count: &l.MaxTopics, most: math.MaxInt32},
		{key: "max_retained", count: &l.MaxRetained, most: math.MaxInt32},
		{key: "max_retained_bytes", size: &l.MaxRetainedBytes, most: int64(largestStore)},
		{key: "max_queued_bytes", size: &l.MaxQueuedBytes, most: int64(largestStore)},
		{key: "max_queued_bytes_per_client", size: &l.MaxQueuedBytesPerClient, most: int64(largestStore)},
		{key: "max_stored_bytes", size: &l.MaxStoredBytes, most: int64(largestStore)},
		{key: "max_stored_bytes_per_client", size: &l.MaxStoredBytesPerClient, most: int64(largestStore)},

		{key: "max_request_size", size: &l.MaxRequestSize, most: int64(largestPacket)},
		{key: "max_filters", count: &l.MaxFilters, most: 1024},
		{key: "max_conditions", count: &l.MaxConditions, most: math.MaxUint16},
		{key: "max_tests", count: &l.MaxTests, most: 1024},
		{key: "max_waits", count: &l.MaxWaits, most: math.MaxInt32},
		{key: "max_waits_per_client", count: &l.MaxWaitsPerClient, most: math.MaxInt32},
		{key: "max_wait_bytes", size: &l.MaxWaitBytes, most: int64(largestStore)},

		{key: "max_lease", time: &l.MaxLease},
		{key: "max_holds", count: &l.MaxHolds, most: math.MaxInt32},
		{key: "max_queues", count: &l.MaxQueues, most: math.MaxInt32},
	}
}

// read leaves the field as it is if v is absent or faulty.
func (l limit) read(v value) {
	switch {
	case l.size != nil:
		*l.size = cmp.Or(v.size(smallestSize, limits.Bytes(l.most)), *l.size)
	case l.time != nil:
		*l.time = cmp.Or(v.duration(), *l.time)
	default:
		n, _ := v.integer(1, int(l.most))
		*l.count = cmp.Or(n, *l.count)
	}
}

func (l limit) amount() int64 {
	switch {
	case l.size != nil:
		return int64(*l.size)
	case l.time != nil:
		return int64(*l.time)
	}
	return int64(*l.count)
}

func (l limit) String() string {
	switch {
	case l.size != nil:
		return l.size.String()
	case l.time != nil:
		return duration.Format(*l.time)
	}
	return strconv.Itoa(*l.count)
}

func readLimits(v value, tls bool) limits.Limits {
	usual := limitsOf(new(limits.Default()))
	keys := []string{"memory"}
	for _, l := range usual {
		keys = append(keys, l.key)
	}
	s := v.section(keys...)

	chosen := limits.Default()
	if memory := s.get("memory").size(limits.MinMemory, largestStore); memory > 0 {
		chosen = limits.Within(memory, tls)
	}
	fitted := limitsOf(new(chosen))
	for i, l := range limitsOf(&chosen) {
		l.read(s.get(l.key))
		if fit := fitted[i]; fit.amount() < usual[i].amount() && l.amount() > fit.amount() {
			s.get(l.key).warn("this is over the %s that limits.memory leaves for it; "+
				"lower another limit, or the service may need more than %s", fit, chosen.Memory)
		}
	}
	return chosen
}

// FittedLimits returns the limits whose defaults limits.memory lowers, each as
// "key: value" with the value that is in force.
func (c *Config) FittedLimits() []string {
	if c.Limits.Memory == 0 {
		return nil
	}
	usual, fitted := limitsOf(new(limits.Default())), limitsOf(new(limits.Within(c.Limits.Memory, c.servesTLS())))
	var lines []string
	for i, l := range limitsOf(&c.Limits) {
		if fitted[i].amount() < usual[i].amount() {
			lines = append(lines, l.key+": "+l.String())
		}
	}
	return lines
}

func (c *Config) servesTLS() bool {
	for _, l := range c.Listeners {
		if l.TLS != nil {
			return true
		}
	}
	return c.HTTP != nil && c.HTTP.TLS != nil
}
