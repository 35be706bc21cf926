package config

import (
	"math"
	"strings"
)

// mosquittosQueue is its default for max_queued_messages.
const mosquittosQueue = 1000

func readUpstream(v value, o Overrides, c *Config) *Upstream {
	s := v.section("url", "client_id", "username", "password_file", "tls", "qos", "subscribe",
		"publish", "max_queued_messages", "jetstream")
	far := readRemote(s, o)
	u := &Upstream{
		URLs:     far.urls,
		ClientID: s.get("client_id").text(),
		Username: far.username,
		Password: far.password,
		TLS:      far.tls,
		QoS:      1,
		Publish:  readFilters(s.get("publish"), c),

		MaxQueuedMessages: mosquittosQueue,
	}
	if qos, ok := s.get("qos").integer(0, 2); ok {
		u.QoS = byte(qos)
	}
	if n, ok := s.get("max_queued_messages").integer(0, math.MaxInt32); ok {
		u.MaxQueuedMessages = n
	}
	for entry := range s.get("subscribe").oneOrMore() {
		f, ok := readFilter(entry, c)
		if ok && strings.ContainsAny(f.TopicFilter()[:1], "+#") {
			entry.fail("a leading wildcard would take all of that broker's traffic; start with a name, as in plant")
		}
		u.Subscribe = append(u.Subscribe, f)
	}
	u.JetStream = readJetStream(s.get("jetstream"), u)
	if u.JetStream != nil && !s.get("qos").given() {
		u.QoS = 0 // above that, NATS is slow to subscribe while a node is down
	}
	return u
}
