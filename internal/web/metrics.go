package web

import (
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
	registry.MustRegister(collector{s}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	return func(x *exchange) { handler.ServeHTTP(x.response, x.Request) }
}

// A collector reads the service's own counters when it is scraped, so that no
// message or wait ever calls Prometheus.
type collector struct{ *Server }

// Describe sends nothing, since which metrics exist depends on the configuration.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	out, counters, size, service := scrape(metrics), c.waiter.Stats(), c.waiter.Size(), c.waiter.Service("")

	out.flag("ready", "Whether a wait can be armed.", service.Ready)
	out.gauge("waits_pending", "Waits that have no outcome yet.", int64(size.Pending))
	out.gauge("outcomes_stored", "Outcomes of durable waits that can still be collected.", int64(size.Kept))
	out.gauge("wait_bytes", "Bytes that count towards limits.max_wait_bytes.", int64(size.Bytes))
	out.gauge("filters", "Distinct filters that pending waits are indexed by.", int64(size.Filters))
	out.counter("messages_total", "Messages offered to the waits.", counters.Messages.Load(), nil)
	for i, h := range c.waiter.Outcomes() {
		status := prometheus.Labels{"status": string(stats.Endings[i])}
		out.counter("outcomes_total", "Waits that have ended.", int64(h.Count), status)
		out.histogram("wait_duration_seconds", "Time from arming to the outcome.", h, status)
	}
	for i := range counters.Drops {
		out.counter("drops_total", "Times that something did not reach a client.", counters.Drops[i].Load(), prometheus.Labels{"reason": stats.Drop(i).String()})
	}
	for i := range counters.Refusals {
		out.counter("refusals_total", "Things that clients were not allowed to do.", counters.Refusals[i].Load(), prometheus.Labels{"kind": stats.Refusal(i).String()})
	}
	out.gauge("http_connections", "Open HTTP connections.", c.connections.Load())
	out.gauge("queued_bytes", "Bytes that wait for MQTT clients, or the upstream broker, to take them.", counters.QueuedBytes.Load())
	if service.Store != wire.NoStore {
		out.flag("store_healthy", "Whether the last write to data_dir succeeded.", service.Store == wire.StoreOK)
	}
	if service.Mode == wire.Upstream {
		out.flag("upstream_connected", "Whether the upstream broker's messages arrive.", service.Ready)
		out.counter("upstream_losses_total", "Times that the upstream connection was lost.", counters.UpstreamLosses.Load(), nil)
		out.counter("upstream_rivals_total", "Other waiter processes seen on the same prefix.", counters.Rivals.Load(), nil)
		return
	}
	out.gauge("connections", "Open MQTT connections.", counters.Connections.Load())
	out.gauge("sessions", "MQTT sessions, connected or offline.", counters.Sessions.Load())
	out.gauge("retained_messages", "Retained messages.", counters.Retained.Load())
}

type scrape chan<- prometheus.Metric

func describe(name, help string, labels prometheus.Labels) *prometheus.Desc {
	return prometheus.NewDesc("attesa_"+name, help, nil, labels)
}

func (s scrape) gauge(name, help string, n int64) {
	s <- prometheus.MustNewConstMetric(describe(name, help, nil), prometheus.GaugeValue, float64(n))
}

func (s scrape) flag(name, help string, set bool) {
	if set {
		s.gauge(name, help, 1)
	} else {
		s.gauge(name, help, 0)
	}
}

func (s scrape) counter(name, help string, n int64, labels prometheus.Labels) {
	s <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.CounterValue, float64(n))
}

func (s scrape) histogram(name, help string, h stats.Histogram, labels prometheus.Labels) {
	buckets, below := map[float64]uint64{}, uint64(0)
	for i, bound := range stats.Bounds {
		below += h.Buckets[i]
		buckets[bound.Seconds()] = below
	}
	s <- prometheus.MustNewConstHistogram(describe(name, help, labels), h.Count, h.Sum/float64(time.Second), buckets)
}
