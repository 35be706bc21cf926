package web

import (
	"cmp"
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// metrics serves totals that name no user, id or class, so any user may read them.
func (s *Server) metrics() func(*exchange) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collectors.NewGoCollector())
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	return func(x *exchange) { handler.ServeHTTP(x.response, x.Request) }
}

// A collector reads the service's own counters when it is scraped, so that no
// message or wait ever calls Prometheus.
type collector struct{ *Server }

// Describe sends nothing, since which metrics exist depends on the configuration.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	out := scrape{metrics: metrics}
	counters := c.waiter.Stats()
	size := c.waiter.Size()
	service := c.waiter.Service("")

	out.flag("ready", "Whether a wait can be armed.", service.Ready)
	out.gauge("waits_pending", "Waits that have no outcome yet.", int64(size.Pending))
	out.gauge("outcomes_stored", "Outcomes of durable waits that can still be collected.", int64(size.Kept))
	out.gauge("wait_bytes", "Bytes that count towards limits.max_wait_bytes.", int64(size.Bytes))
	out.gauge("filters", "Distinct filters that pending waits are indexed by.", int64(size.Filters))
	out.counter("messages_total", "Messages offered to the waits.", counters.Messages.Load())
	for i, h := range c.waiter.Outcomes() {
		out := out.with("status", string(stats.Endings[i]))
		out.counter("outcomes_total", "Waits that have ended.", int64(h.Count))
		out.histogram("wait_duration_seconds", "Time from arming to the outcome.", h)
	}
	for i := range counters.Drops {
		out.with("reason", stats.Drop(i).String()).counter("drops_total",
			"Times that something did not reach a client.", counters.Drops[i].Load())
	}
	for i := range counters.Refusals {
		out.with("kind", stats.Refusal(i).String()).counter("refusals_total",
			"Things that clients were not allowed to do.", counters.Refusals[i].Load())
	}
	out.gauge("http_connections", "Open HTTP connections.", c.connections.Load())
	out.gauge("queued_bytes", "Bytes that wait for MQTT clients, or the upstream broker, to take them.",
		counters.QueuedBytes.Load())
	if service.Store != wire.NoStore {
		out.flag("store_healthy", "Whether the last write to data_dir succeeded.", service.Store == wire.StoreOK)
		out.flag("store_set_aside", "Whether data_dir was found damaged since the start.", service.SetAside)
		out.losses(service.Damage)
		out.holds(size, counters)
		out.gauge("stored_bytes", "Bytes that count towards limits.max_stored_bytes.", c.waiter.Store().QueuedBytes())
	}
	for _, c := range service.Certificates {
		out.with("key", c.Key).gauge("certificate_expiry_seconds",
			"Seconds until a certificate expires; below zero once it has.", c.Expires.Unix()-time.Now().Unix())
	}
	if service.Lease != "" {
		out.jetStream(service.Lease, &counters.Cluster)
	}
	if service.Mode == wire.Upstream {
		out.flag("upstream_connected", "Whether the upstream broker's messages arrive.", service.Ready)
		out.counter("upstream_losses_total", "Times that the upstream connection was lost.",
			counters.UpstreamLosses.Load())
		out.counter("upstream_gaps_total", "Times that the upstream broker was seen to drop messages.",
			counters.UpstreamGaps.Load())
		out.counter("upstream_rivals_total", "Other waiter processes seen on the same prefix.", counters.Rivals.Load())
		return
	}
	out.gauge("connections", "Open MQTT connections.", counters.Connections.Load())
	out.gauge("sessions", "MQTT sessions, connected or offline.", counters.Sessions.Load())
	out.gauge("retained_messages", "Retained messages.", counters.Retained.Load())
	out.gauge("subscriptions", "Subscriptions of all sessions.", counters.Subscriptions.Load())
	out.traffic("publishes_total", "PUBLISH packets from and to MQTT clients.",
		counters.PublishesIn.Load(), counters.PublishesOut.Load())
	out.traffic("network_bytes_total", "Bytes from and to MQTT clients.",
		counters.BytesIn.Load(), counters.BytesOut.Load())
	for _, b := range c.roster.Bridges() {
		out := out.with("bridge", b.Name)
		out.flag("bridge_connected", "Whether a bridge's link is up.", b.Connected)
		out.gauge("bridge_queued_messages", "Messages that a bridge has yet to send.", int64(b.Queued))
		out.counter("bridge_drops_total", "Messages that a bridge has given up on.", b.Dropped)
		out.counter("bridge_refusals_total", "Messages that made a bridge's topic step aside.", b.Refused)
		out.gauge("bridge_set_aside_messages", "Queued messages whose topic has stepped aside.", int64(b.SetAside))
		out.counter("bridge_sessions_lost_total", "Sessions of a bridge that the far broker has lost.", b.SessionsLost)
		out.gauge("bridge_refused_subscriptions", "Filters of a bridge that the far broker has refused.",
			int64(len(b.RefusedSubscriptions)))
		out.traffic("bridge_messages_total", "Messages that a bridge has received and sent.", b.Received, b.Sent)
	}
}

// A scrape takes samples, and gives each the same labels.
type scrape struct {
	metrics chan<- prometheus.Metric
	labels  prometheus.Labels
}

func (s scrape) with(label, value string) scrape {
	labels := prometheus.Labels{label: value}
	maps.Copy(labels, s.labels)
	return scrape{s.metrics, labels}
}

func (s scrape) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("attesa_"+name, help, nil, s.labels)
}

func (s scrape) gauge(name, help string, n int64) {
	s.metrics <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.GaugeValue, float64(n))
}

func (s scrape) flag(name, help string, set bool) {
	if set {
		s.gauge(name, help, 1)
	} else {
		s.gauge(name, help, 0)
	}
}

func (s scrape) counter(name, help string, n int64) {
	s.metrics <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.CounterValue, float64(n))
}

func (s scrape) losses(damage *wire.Damage) {
	d := cmp.Or(damage, &wire.Damage{})
	for kind, n := range map[string]int{
		"message": d.Messages, "retained": d.Retained, "wait": d.Waits, "record": d.Records,
	} {
		s.with("kind", kind).counter("store_lost_total", "What damage to data_dir has cost.", int64(n))
	}
	s.flag("store_lost_unknown", "Whether damage took changes of which nothing is known.", d.Unknown)
}

func (s scrape) traffic(name, help string, in, out int64) {
	s.with("direction", "in").counter(name, help, in)
	s.with("direction", "out").counter(name, help, out)
}

func (s scrape) holds(size stats.Size, counters *stats.Stats) {
	s.gauge("holds", "Slots of locks and jobs of queues that are held.", int64(size.Holds))
	s.counter("holds_total", "Holds that were given.", counters.HoldsGiven.Load())
	s.counter("holds_lapsed_total", "Holds that ended without a release.", counters.HoldsLapsed.Load())
	s.gauge("queues", "Work queues.", int64(size.Queues))
	s.gauge("jobs", "Jobs that are not finished.", int64(size.Jobs))
	s.counter("jobs_collected_total", "Matches that became jobs.", counters.JobsCollected.Load())
	s.counter("jobs_finished_total", "Jobs that a worker has finished.", counters.JobsFinished.Load())
}

func (s scrape) jetStream(lease string, counters *stats.Cluster) {
	s.flag("jetstream_lease_held", "Whether this waiter has the lease.", lease == wire.LeaseHeld)
	s.counter("jetstream_takeovers_total", "Times that this waiter took the lease.", counters.Takeovers.Load())
	s.counter("jetstream_leases_lost_total", "Times that it lost the lease.", counters.LeasesLost.Load())
	s.counter("jetstream_writes_total", "Writes to the stream of records.", counters.Writes.Load())
	s.counter("jetstream_replayed_total", "Messages from before a takeover that were offered after it.",
		counters.Replayed.Load())
}

func (s scrape) histogram(name, help string, h stats.Histogram) {
	buckets, below := map[float64]uint64{}, uint64(0)
	for i, bound := range stats.Bounds {
		below += h.Buckets[i]
		buckets[bound.Seconds()] = below
	}
	s.metrics <- prometheus.MustNewConstHistogram(s.describe(name, help), h.Count, h.Sum/float64(time.Second), buckets)
}
