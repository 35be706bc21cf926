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

func (c *conf) carryPersistence() bool {
	persistence := c.global.options["persistence"]
	c.global.options["persistence_location"].note("not carried over; Attesa needs a directory of its own, as data_dir")
	if !persistence.isTrue() {
		return false
	}
	persistence.note("Attesa starts with an empty data_dir; retained messages can be copied over, and sessions cannot")
	return true
}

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
	payloadLimit := c.global.options["message_size_limit"]
	size, payload := c.global.options["max_packet_size"].integer(), payloadLimit.integer()
	if payload > 0 && (size <= 0 || payload < size) {
		payloadLimit.note("this is now limits.max_packet_size, which counts the topic too, and disconnects the sender")
		size = payload
	}
	if size <= 0 {
		return 0
	}
	return min(max(limits.Bytes(size), least), most)
}

var (
	period      = regexp.MustCompile(`^([1-9]\d{0,8})([hdwmy])$`)
	periodHours = map[string]int64{"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}
)

func expiration(l *line) time.Duration {
	parts := period.FindStringSubmatch(l.word())
	if parts == nil {
		l.fail("expected a number above zero and then h, d, w, m or y, as in 14d")
		return 0
	}
	n, _ := strconv.ParseInt(parts[1], 10, 64) // the pattern has bounded it
	return time.Duration(min(n*periodHours[parts[2]], int64(wire.MaxTimeout/time.Hour))) * time.Hour
}
