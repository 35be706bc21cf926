package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/config"
)

func withJetStream(keys string) string {
	return "upstream: {url: tcp://n1, subscribe: [north], jetstream: {" + keys + "}}\n"
}

func TestJetStreamTakesThePlaceOfDataDir(t *testing.T) {
	c := parse(t, withJetStream(`url: ["nats://me:secret@n1", "nats://n2:4223/"]`), config.Overrides{})
	equal(t, "jetstream", *c.Upstream.JetStream, config.JetStream{
		URLs:     []string{"nats://n1:4222", "nats://n2:4223"},
		Username: "me",
		Password: "secret",
		Replicas: 3,
		Lease:    3 * time.Second,
	})
	equal(t, "wants no default data_dir", c.InMemory, true)
	equal(t, "qos", c.Upstream.QoS, 0)

	secure := parse(t, withJetStream("url: tls://n1, tls: {server_name: nats.example}"), config.Overrides{})
	equal(t, "server name", secure.Upstream.JetStream.TLS.ServerName, "nats.example")
	equal(t, "needs a restart", c.NeedsRestart(secure), []string{"upstream.jetstream"})
}

func TestJetStreamsFaultsAreNamed(t *testing.T) {
	for yaml, want := range map[string]string{
		withJetStream(""):                                         "upstream.jetstream.url: expected the URL of a node",
		withJetStream("url: tcp://n1:1883"):                       "the schemes are nats and tls",
		withJetStream("url: 'nats://me:se/cret@n1'"):              "the schemes are nats and tls",
		withJetStream("url: [nats://n1, tls://n2]"):               "one scheme",
		withJetStream("url: nats://n1, tls: {server_name: n}"):    "write the URL with tls://",
		withJetStream("url: nats://n1, replicas: 0"):              "upstream.jetstream.replicas",
		withJetStream("url: nats://n1, lease: 10ms"):              "from 500ms to 1m",
		withJetStream("url: nats://n1, credentials_file: tls.go"): "expected a .creds file",
		withJetStream("url: nats://n1") + "data_dir: data":        "has no data_dir",
		"upstream: {url: tcp://n1, jetstream: {url: nats://n1}}":  "upstream.subscribe",
	} {
		_, err := config.Parse("attesa.yaml", []byte(yaml), config.Overrides{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "cret") {
			t.Errorf("%s gives %v, want %q", yaml, err, want)
		}
	}
}
