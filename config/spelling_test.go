package config_test

import (
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/config"
)

func TestJetStreamsNodesMayHaveCommasBetweenThemAsInNATS(t *testing.T) {
	c := parse(t, withJetStream(`url: "nats://me:pw@n1:4222, nats://me:pw@n2,nats://n3"`), config.Overrides{})
	equal(t, "urls", c.Upstream.JetStream.URLs, []string{"nats://n1:4222", "nats://n2:4222", "nats://n3:4222"})
	equal(t, "password", c.Upstream.JetStream.Password, "pw")
}

func TestWhatWouldBeMisreadIsRefused(t *testing.T) {
	for _, c := range []struct{ yaml, want string }{
		{"data_dir: off", "or none to keep everything in memory"},
		{"data_dir: True", "a directory of this name is ./True"},
		{`upstream: {url: "tcp://n1,n2"}`, "expected a URL"},
		{withJetStream(`url: "nats://n1,n2"`), "expected the URL of a node"},
		{`upstream: {url: [tcp://n1, "tcp://me:secret@n2"]}`, "the login of the first URL"},
		{withJetStream(`url: ["nats://me:pw@n1", "nats://me:secret@n2"]`), "the login of the first URL"},
	} {
		_, err := config.Parse("attesa.yaml", []byte(c.yaml), config.Overrides{})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v, want %q", c.yaml, err, c.want)
		}
	}
}

func TestADataDirThatOnlyAShellWouldExpandIsWarnedOf(t *testing.T) {
	for _, c := range []struct{ yaml, want string }{
		{"data_dir: ~/attesa", `"~" is not expanded`},
		{"data_dir: $STATE_DIRECTORY", `"$" is not expanded`},
	} {
		warnings := parse(t, c.yaml, config.Overrides{}).Warnings
		if len(warnings) != 1 || !strings.Contains(warnings[0], c.want) {
			t.Errorf("%s gives %q, want %q", c.yaml, warnings, c.want)
		}
	}
}
