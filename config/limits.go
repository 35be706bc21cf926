package config

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

const (
	largestPacket = 256 * limits.MiB // what MQTT can express
	largestString = math.MaxUint16   // likewise
	largestStore  = 1024 * limits.GiB
	smallestSize  = 64 // any less holds no useful packet or request
)

func readLimits(v value) limits.Limits {
	l := limits.Default()
	readers := map[string]func(value){
		"max_packet_size":  sizeLimit(&l.MaxPacketSize, largestPacket),
		"max_connect_size": sizeLimit(&l.MaxConnectSize, largestPacket),
		"connect_timeout":  timeLimit(&l.ConnectTimeout),
		"max_connections":  countLimit(&l.MaxConnections, math.MaxInt32),
		"max_sessions":     countLimit(&l.MaxSessions, math.MaxInt32),
		"session_expiry":   timeLimit(&l.SessionExpiry),
		"stall_timeout":    timeLimit(&l.StallTimeout),

		"max_topic_length":             countLimit(&l.MaxTopicLength, largestString),
		"max_topic_depth":              countLimit(&l.MaxTopicDepth, 1024),
		"max_subscriptions":            countLimit(&l.MaxSubscriptions, math.MaxInt32),
		"max_subscriptions_per_client": countLimit(&l.MaxSubscriptionsPerClient, math.MaxInt32),
		"max_retained":                 countLimit(&l.MaxRetained, math.MaxInt32),
		"max_retained_bytes":           sizeLimit(&l.MaxRetainedBytes, largestStore),
		"max_queued_bytes_per_client":  sizeLimit(&l.MaxQueuedBytesPerClient, largestStore),
		"max_queued_bytes":             sizeLimit(&l.MaxQueuedBytes, largestStore),

		"max_request_size":     sizeLimit(&l.MaxRequestSize, largestPacket),
		"max_filters":          countLimit(&l.MaxFilters, 1024),
		"max_conditions":       countLimit(&l.MaxConditions, math.MaxUint16),
		"max_tests":            countLimit(&l.MaxTests, 1024),
		"max_waits":            countLimit(&l.MaxWaits, math.MaxInt32),
		"max_waits_per_client": countLimit(&l.MaxWaitsPerClient, math.MaxInt32),
		"max_wait_bytes":       sizeLimit(&l.MaxWaitBytes, largestStore),
	}
	s := v.section(slices.Sorted(maps.Keys(readers))...)
	for _, key := range s.known {
		readers[key](s.get(key))
	}
	return l
}

func sizeLimit(limit *limits.Bytes, most limits.Bytes) func(value) {
	return func(v value) { *limit = cmp.Or(v.size(smallestSize, most), *limit) }
}

func timeLimit(limit *time.Duration) func(value) {
	return func(v value) { *limit = cmp.Or(v.duration(), *limit) }
}

func countLimit(limit *int, most int) func(value) {
	return func(v value) {
		if n, ok := v.integer(1, most); ok {
			*limit = n
		}
	}
}
