package config_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/limits"
)

// hash has the form of a bcrypt hash, and a word to look for in errors.
const hash = "$2a$10$SECRETSECRETSECRETSECRETSECRETSECRETSECRETSECRET01234"

const sample = `listeners:
  - address: 0.0.0.0:1883
  - address: "[::1]:8083"
    websocket: {origins: ["HTTPS://Hmi.Example:443/", "http://10.0.0.5:3000"]}
users:
  - name: caffè
    password_hash: ` + hash + `
    publish: [plant.line1, shellies/+/relay]
    receive: plant
    admin: yes
waiter: {prefix: edge, default_timeout: 1h, result_ttl: 90m}
data_dir: ./$HOME/state
http: {address: "127.0.0.1:0"}
log: {level: DEBUG, format: json}
limits: {max_waits: 1_000, max_packet_size: 1.5 MiB}
`

func parse(t *testing.T, yaml string, o config.Overrides) *config.Config {
	t.Helper()
	c, err := config.Parse("etc/a.yaml", []byte(yaml), o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func TestNothingSetMeansAnOpenBrokerOnLoopback(t *testing.T) {
	want := &config.Config{
		Listeners: []config.Listener{{Address: "127.0.0.1:1883"}},
		Waiter:    config.Waiter{Prefix: "attesa", ResultTTL: 30 * 24 * time.Hour},
		Limits:    limits.Default(),
	}
	c, err := config.Load("", config.Overrides{})
	equal(t, "error", err, nil)
	equal(t, "no file", c, want)
	for _, yaml := range []string{
		"", "\n", "# a comment", "---\n", "\ufeff", "{}", "listeners:\nupstream:\nhttp:\nlog:\nwaiter:\n  prefix: ~\n",
	} {
		equal(t, yaml, parse(t, yaml, config.Overrides{}), want)
	}
}

func TestEveryKeyReachesItsField(t *testing.T) {
	c := parse(t, sample, config.Overrides{})
	equal(t, "listeners", c.Listeners, []config.Listener{
		{Address: "0.0.0.0:1883"},
		{
			Address:   "[::1]:8083",
			WebSocket: &config.WebSocket{Origins: []string{"https://hmi.example", "http://10.0.0.5:3000"}},
		},
	})
	u := c.Users[0]
	equal(t, "user", []string{
		u.Name, u.PasswordHash, u.Publish[0].String(), u.Publish[1].String(), u.Receive[0].String(),
	},
		[]string{"caffè", hash, "plant.line1", "shellies/+/relay", "plant"})
	equal(t, "admin", u.Admin, true)
	equal(t, "waiter", c.Waiter, config.Waiter{Prefix: "edge", DefaultTimeout: time.Hour, ResultTTL: 90 * time.Minute})
	equal(t, "data_dir", c.DataDir, filepath.Join("etc", "$HOME", "state"))
	equal(t, "http", c.HTTP, &config.HTTP{Address: "127.0.0.1:0"})
	equal(t, "log", c.Log, config.Log{Level: slog.LevelDebug, JSON: true})
	equal(t, "max_waits", c.Limits.MaxWaits, 1000)
	equal(t, "max_packet_size", c.Limits.MaxPacketSize, 1536*limits.KiB)
}

func TestEveryLimitHasItsOwnKey(t *testing.T) {
	for field := range reflect.TypeFor[limits.Limits]().Fields() {
		key := strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(field.Name, "_$0"))
		if key == "memory" {
			continue // it moves the others
		}
		text := "777"
		if field.Type == reflect.TypeFor[time.Duration]() {
			text += "ns"
		}
		want := limits.Default()
		reflect.ValueOf(&want).Elem().FieldByIndex(field.Index).SetInt(777)
		equal(t, key, parse(t, "limits: {"+key+": "+text+"}", config.Overrides{}).Limits, want)
	}
}

func TestSizesTakeDecimalAndBinaryUnits(t *testing.T) {
	for text, want := range map[string]limits.Bytes{
		"4096":  4096,
		"100B":  100,
		"64KiB": 65536,
		"1MB":   1e6,
		"1.1kb": 1100,
		"8 GiB": 8 << 30,
	} {
		equal(t, text, parse(t, "limits: {max_queued_bytes: "+text+"}", config.Overrides{}).Limits.MaxQueuedBytes, want)
	}
}

func TestAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, yaml := range map[string]string{
		"byte-order mark": "\ufeff" + sample, "CRLF": crlf, "UTF-16LE": little, "UTF-16BE": big,
		"leading ---":     "# site\n---\n" + sample,
		"trailing ---":    sample + "---\n",
		"no last newline": strings.TrimSpace(sample),
	} {
		equal(t, name, parse(t, yaml, config.Overrides{}), parse(t, sample, config.Overrides{}))
	}
}

func TestUsersShareSettingsByAliasAndMerge(t *testing.T) {
	c := parse(t, `users:
  - &gateway {name: 007, password_hash: &hash `+hash+`, publish: &plant [plant]}
  - {<<: *gateway, name: no}
  - {name: c, password_hash: *hash, publish: *plant}`, config.Overrides{})
	for i, name := range []string{"007", "no", "c"} {
		want := c.Users[0]
		want.Name = name
		equal(t, name, c.Users[i], want)
	}
}

func TestABareWebSocketKeyTurnsItOn(t *testing.T) {
	for text, want := range map[string]bool{"": true, "{}": true, "true": true, "false": false} {
		equal(t, text, parse(t, "listeners:\n- websocket: "+text, config.Overrides{}).Listeners[0].WebSocket != nil,
			want)
	}
}

func TestFlagsBeatTheFile(t *testing.T) {
	c := parse(t, sample, config.Overrides{
		Listen:   []string{":1", ":2"},
		Prefix:   "p",
		HTTP:     ":3",
		DataDir:  "here",
		Username: "unused",
	})
	equal(t, "listeners", c.Listeners, []config.Listener{{Address: ":1"}, {Address: ":2"}})
	equal(t, "the rest", []string{string(c.Waiter.Prefix), c.HTTP.Address, c.DataDir}, []string{"p", ":3", "here"})

	c = parse(t, sample, config.Overrides{Upstream: "mqtt://hub", Username: "me", Password: "pw"})
	equal(t, "listeners", c.Listeners, nil)
	equal(t, "upstream", c.Upstream, &config.Upstream{
		URLs:              []string{"mqtt://hub:1883"},
		Username:          "me",
		Password:          "pw",
		QoS:               1,
		MaxQueuedMessages: 1000,
	})

	c = parse(t, "allow_anonymous: false", config.Overrides{Listen: []string{":1"}, AllowAnonymous: new(true)})
	equal(t, "allow_anonymous", c.AllowAnonymous, true)
}

func TestUpstreamHasItsOwnDefaults(t *testing.T) {
	c := parse(t, "upstream: {url: 'wss://me:p%40ss@hub/mqtt'}\nusers: [{name: gw1}]", config.Overrides{})
	equal(t, "TLS", c.Upstream.TLS != nil, true)
	c.Upstream.TLS = nil
	equal(t, "upstream", c.Upstream, &config.Upstream{
		URLs:              []string{"wss://hub:443/mqtt"},
		Username:          "me",
		Password:          "p@ss",
		QoS:               1,
		MaxQueuedMessages: 1000,
	})
	equal(t, "default_timeout", c.Waiter.DefaultTimeout, 24*time.Hour)

	c = parse(t, "upstream: {url: tcp://hub, qos: 0, subscribe: [plant]}\nwaiter: {default_timeout: none}",
		config.Overrides{})
	equal(t, "qos", c.Upstream.QoS, 0)
	equal(t, "subscribe", c.Upstream.Subscribe[0].TopicFilter(), "plant/#")
	equal(t, "default_timeout", c.Waiter.DefaultTimeout, 0)
}

func TestOnlyWhatAReloadCannotApplyNeedsARestart(t *testing.T) {
	const upstream = "upstream: {url: tcp://hub, client_id: a, qos: 1}"
	for _, c := range []struct{ yaml, old, new, keys string }{
		{sample, "0.0.0.0:1883", "0.0.0.0:1884", "listeners[0].address"},
		{sample, "    websocket:", "    #", "listeners[1].websocket"},
		{sample, "  - address: 0.0.0.0:1883\n", "", "listeners"},
		{sample, "prefix: edge", "prefix: e", "waiter.prefix"},
		{sample, "state\nhttp:", "other\n#", "data_dir http"},
		{sample, "127.0.0.1:0", "127.0.0.1:1", "http.address"},
		{sample, "json", "text", "log.format"},
		{upstream, "hub, client_id: a, qos: 1", "bus, client_id: b, qos: 0",
			"upstream.url upstream.client_id upstream.qos"},
		{upstream, upstream, "", "listeners upstream"},
		{upstream, "tcp", "tcp", ""},
		{sample, "caffè", "tea", ""},
		{sample, "Hmi.Example", "other", ""},
		{sample, "1h, result_ttl: 90m", "2h", ""},
		{sample, "DEBUG", "warn", ""},
		{sample, "1_000", "5, memory: 64MiB", ""},
		{sample, "log:", "data_sync: always\non_damaged_data: set_aside\non_denied_publish: drop\nlog:", ""},
		{sample, "log:", oneBridge("send: a") + "\nlog:", ""},
		{anonymous("password_hash: " + hash), "anonymous_user: a", "", ""},
	} {
		next := parse(t, strings.Replace(c.yaml, c.old, c.new, 1), config.Overrides{})
		if got := parse(t, c.yaml, config.Overrides{}).NeedsRestart(next); !slices.Equal(got, strings.Fields(c.keys)) {
			t.Errorf("%q to %q needs a restart for %q, want %q", c.old, c.new, got, c.keys)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md") // the pattern is well formed
	name, loaded := filepath.Join(secrets(t), "attesa.yaml"), 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for i, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			yaml := strings.ReplaceAll(string(example[1]), `"HASH"`, hash) // which the reader fills in
			if _, err := config.Parse(name, []byte(yaml), config.Overrides{}); err != nil {
				t.Errorf("%s, example %d: %v", page, i+1, err)
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Fatal("the manual has no examples")
	}
}
