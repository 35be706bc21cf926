package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/config"
)

func parseBridge(keys string) (config.Bridge, error) {
	yaml := "bridges: [{name: up, url: tls://far.example, " + keys + "}]"
	c, err := config.Parse("a.yaml", []byte(yaml), config.Overrides{})
	if err != nil {
		return config.Bridge{}, err
	}
	return c.Bridges[0], nil
}

func TestABridgesKeysAreRead(t *testing.T) {
	b, err := parseBridge(`tls: {alpn: x-amzn-mqtt-ca, server_name: iot}, keep_alive: 1m, max_rate: 100, min_qos: 1,
  state_topic: site/link, remote_prefix: site,
  send: [alarms, {filter: "td/#", local_prefix: aws/, remote_prefix: edge/7},
  {topic: a.b, remote_prefix: ""}, {filter: a.b, remote_prefix: $aws/things}]`)
	if err != nil {
		t.Fatal(err)
	}
	var routes []string
	for _, r := range b.Send {
		routes = append(routes, r.Local().TopicFilter()+" "+r.Remote().TopicFilter())
	}
	equal(t, "routes", routes,
		[]string{"alarms/# site/alarms/#", "aws/td/# edge/7/td/#", "a.b a.b", "a/b/# $aws/things/a/b/#"})
	equal(t, "the rest",
		fmt.Sprintln(b.TLS.NextProtos, b.TLS.ServerName, b.KeepAlive, b.MaxRate, b.MinQoS, b.StateTopic.Topic()),
		"[x-amzn-mqtt-ca] iot 1m0s 100 1 site/link\n")
	equal(t, "the spare id", b.SpareClientID, strings.ReplaceAll(b.ClientID, ".", "-"))
}

func TestAChangeToAnyKeyOfABridgeReconnectsIt(t *testing.T) {
	plain, _ := parseBridge("send: a")
	for _, keys := range []string{
		"send: {filter: a, local_prefix: x}", "send: a, keep_alive: 11s", "send: a, max_rate: 1", "send: a, min_qos: 1",
		"send: a, state_topic: s", "send: a, tls: {alpn: x}", "send: a, tls: {server_name: x}",
	} {
		if other, err := parseBridge(keys); err != nil || other.Equal(plain) {
			t.Errorf("%s: no change, error %v", keys, err)
		}
	}
}

func TestABridgesFaultyKeyIsNamed(t *testing.T) {
	for keys, want := range map[string]string{
		"send: a, keep_alive: 1500ms":              "keep_alive: expected whole seconds",
		"send: a, keep_alive: 19h":                 "keep_alive: expected whole seconds",
		"send: a, min_qos: 2":                      "min_qos: expected a whole number from 0 to 1",
		"send: a, max_rate: 0":                     "max_rate: expected a whole number",
		"send: a, state_topic: $SYS/up":            "state_topic: topics under",
		"send: a, state_topic: a/+":                "state_topic:",
		"send: {local_prefix: a}":                  "expected one of filter and topic",
		"send: {filter: a, topic: a}":              "expected one of filter and topic",
		"send: {filter: a, local_prefix: attesa}":  "local_prefix: topics under",
		"send: {filter: a, remote_prefix: 'a/#' }": "remote_prefix: expected the first levels",
	} {
		if _, err := parseBridge(keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
