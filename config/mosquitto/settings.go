package mosquitto

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// carryLimits returns "key: value" entries.
func (c *conf) carryLimits(listeners []*listener) (entries []string) {
	if size := c.packetSize(); size > 0 {
		entries = append(entries, "max_packet_size: "+size.String())
	}
	for _, l := range listeners {
		option := l.options["max_connections"]
		switch n := option.integer(); {
		case n <= 0:
		case len(listeners) == 1:
			entries = append(entries, fmt.Sprint("max_connections: ", min(n, math.MaxInt32)))
		default:
			option.note("not carried over; limits.max_connections is for all listeners together")
		}
	}
	if option := c.global.options["persistent_client_expiration"]; option != nil {
		entries = append(entries, "session_expiry: "+duration.Format(expiration(option)))
	}
	return entries
}

// packetSize is 0 if the source has no limit.
func (c *conf) packetSize() limits.Bytes {
	const least, most = 64, 256 * limits.MiB
	option, payloadLimit := c.global.options["max_packet_size"], c.global.options["message_size_limit"]
	size, payload := option.integer(), payloadLimit.integer()
	if payload > 0 && (size <= 0 || payload < size) {
		payloadLimit.note("this is now limits.max_packet_size, which counts the topic too, and disconnects the sender")
		option, size = payloadLimit, payload
	}
	if size <= 0 {
		return 0
	}
	if size < least {
		option.fail("Attesa's limit is at least %d bytes, and would let larger packets in; raise this", least)
	}
	return min(limits.Bytes(size), most)
}

const day = 24 * time.Hour

var (
	period      = regexp.MustCompile(`^([1-9]\d{0,8})([shdwmy])$`)
	periodUnits = map[string]time.Duration{
		"s": time.Second, "h": time.Hour, "d": day, "w": 7 * day, "m": 30 * day, "y": 365 * day,
	}
)

func expiration(l *line) time.Duration {
	parts := period.FindStringSubmatch(l.word())
	if parts == nil {
		l.fail("expected a number above zero and then s, h, d, w, m or y, as in 14d")
		return 0
	}
	n, _ := strconv.ParseInt(parts[1], 10, 64) // the pattern has bounded it
	unit := periodUnits[parts[2]]
	return min(time.Duration(n), wire.MaxTimeout/unit) * unit
}
