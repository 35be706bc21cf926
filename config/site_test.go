package config_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func topicsOf(filters []class.Filter) (topics []string) {
	for _, f := range filters {
		topics = append(topics, f.TopicFilter())
	}
	return topics
}

func TestStorageKeysReachTheirFields(t *testing.T) {
	c := parse(t, "data_sync: always\non_damaged_data: set_aside\nlimits: {session_expiry: 2w}", config.Overrides{})
	equal(t, "data_sync", c.DataSync, 0)
	equal(t, "on_damaged_data", c.SetAsideDamagedData, true)
	equal(t, "session_expiry", c.Limits.SessionExpiry, limits.Default().SessionExpiry)
	equal(t, "data_sync", parse(t, "data_sync: 1 min", config.Overrides{}).DataSync, time.Minute)
}

func TestEveryonesGrantsAreAddedToEachUsers(t *testing.T) {
	c := parse(t, `listeners: [{anonymous_user: local}]
on_denied_publish: drop
everyone: {publish: tele.%u, deny: {topic: one}}
users:
  - {name: local, receive: ["*", "$SYS/#", $app.state, {topic: a.b}, topic: +]}
  - {name: plug, password_hash: `+hash+`, publish: [plant], deny: [cmnd.safety], publish_by_get: true}`,
		config.Overrides{})
	local, plug := c.Users[0], c.Users[1]
	equal(t, "local receives", topicsOf(local.Receive), []string{"+/#", "$SYS/#", "$app/state/#", "a.b", "+"})
	equal(t, "local is denied", topicsOf(local.Deny), []string{"one"})
	equal(t, "plug publishes", topicsOf(plug.Publish), []string{"plant/#", "tele/%u/#"})
	equal(t, "plug is denied", topicsOf(plug.Deny), []string{"cmnd/safety/#", "one"})
	equal(t, "anonymous", []bool{local.Anonymous, plug.Anonymous}, []bool{true, false})
	equal(t, "the rest", []bool{c.DropDeniedPublish, plug.PublishByGet, c.Listeners[0].AnonymousUser == "local"},
		[]bool{true, true, true})
	equal(t, "warnings", c.Warnings, nil)
}

func TestABridgeIsReadAsUpstreamIs(t *testing.T) {
	const yaml = `bridges:
  - {name: cloud, url: tls://hub, username: me, password_file: password, tls: {ca: ca.pem}, ` +
		`send: [plant.alarms], receive: {topic: go}, remote_prefix: site/milan/}
  - {name: next, url: "tcp://you:pw@hub", client_id: id, send: "*"}`
	dir := secrets(t)
	bridges := parseIn(t, dir, yaml).Bridges
	host, _ := os.Hostname()
	cloud, next := bridges[0], bridges[1]
	equal(t, "cloud", []string{cloud.URL, cloud.ClientID, cloud.Username, cloud.Password, cloud.RemotePrefix},
		[]string{"tls://hub:8883", host + ".cloud", "me", " pass word", "site/milan"})
	equal(t, "filters", topicsOf(config.LocalFilters(append(cloud.Send, cloud.Receive...))),
		[]string{"plant/alarms/#", "go"})
	equal(t, "next", []string{next.URL, next.ClientID, next.Username, next.Password},
		[]string{"tcp://hub:1883", "id", "you", "pw"})
	equal(t, "TLS", []bool{cloud.TLS != nil, next.TLS != nil}, []bool{true, false})

	equal(t, "read again", cloud.Equal(parseIn(t, dir, yaml).Bridges[0]), true)
	for old, changed := range map[string]string{
		"cloud":     "sky",
		"tls://hub": "tls://far",
		": me,":     ": we,",
		"ca.pem":    "server.pem",
		"alarms":    "news",
		"go}":       "stop}",
		"milan":     "turin",
	} {
		equal(t, changed, cloud.Equal(parseIn(t, dir, strings.Replace(yaml, old, changed, 1)).Bridges[0]), false)
	}
}

func TestWhatIsLegalButProbablyNotMeantIsWarnedOf(t *testing.T) {
	for yaml, want := range map[string]string{
		anonymous("publish: spBv1.0.plant"): `2: users[0].publish: ` +
			`every dot starts a level, so this is "spBv1/0/plant/#"; write that, or "spBv1.0/plant/#"`,
		anonymous("deny: [hosts.10.0.0.5]"): `or "hosts/10.0.0.5/#"`,
		anonymous("deny: [tele/*/LWT]"):     `one level is "+"`,
		anonymous("deny: [wkf/]"): `` +
			`all that is below it is "wkf/#"`,
		anonymous("deny: [wkf.>]"):               `"wkf" already matches`,
		anonymous("deny: ['a/${username}']"):     `a user's name is %u`,
		anonymous("receive: [$share/g/a]"):       "without $share",
		upstreamUsers("{name: a, deny: [a/%c]}"): "sees no client ids",
		strings.Replace(user, " a,", " 'a:b',", 1): `` +
			`1: users[0].name: a name with ":" cannot log in over HTTP`,
		strings.Replace(anonymous(""), "{", "{address: ':1', ", 1): `` +
			`1: listeners[0].anonymous_user: anyone who can reach :1 has the grants of "a"`,
		"limits: {memory: 128MiB, max_packet_size: 8MiB}": "" +
			"1: limits.max_packet_size: this is over the 2MiB",
		"limits: {memory: 128MiB, max_packet_size: 1MiB, max_filters: 99}":                  "",
		anonymous(`deny: [plant.line1.3, floor.2.14, 'spBv1\.0', spBv1.0/a, {topic: a/*}]`): "",
	} {
		warnings := parse(t, yaml, config.Overrides{}).Warnings
		if want == "" && warnings != nil || want != "" && (len(warnings) != 1 || !strings.Contains(warnings[0], want)) {
			t.Errorf("%s\n got %q\nwant %s", yaml, warnings, want)
		}
	}
}

func TestMemoryMovesOnlyTheLimitsThatAreNotSet(t *testing.T) {
	want := limits.Within(128*limits.MiB, false)
	want.MaxWaits = 50
	equal(t, "limits", parse(t, "limits: {max_waits: 50, memory: 128MiB}", config.Overrides{}).Limits, want)
	secure := parseIn(t, secrets(t),
		"listeners: [{tls: {cert: server.pem, key: server.key}}]\nlimits: {memory: 128MiB}")
	equal(t, "connections with TLS", secure.Limits.MaxConnections, 540)
	equal(t, "with plenty", parse(t, "limits: {memory: 64GiB}", config.Overrides{}).FittedLimits(), nil)
}
