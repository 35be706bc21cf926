package config_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/config"
)

const user = "users: [{name: a, password_hash: " + hash + "}]\n"

// faulty maps a file to the start of its one fault.
var faulty = map[string]string{
	"waiter:\n  default_timout: 1h":          "2: waiter.default_timout: unknown key; did you mean default_timeout?",
	"http:\n  origins: https://a, https://b": "2: http.origins: put a list in brackets",
	"mqtt: 1":                                "1: mqtt: unknown key; the keys here are listeners, ",
	"log:\n\tlevel: info":                    "2: this line is indented with a tab",
	"log:\n  level: info\n  level: warn":     "3: log.level: duplicate key; it is already set on line 2",
	"log: {}\n---\nwaiter: {}":               "2: a second YAML document",
	"log: {}\ndata_dir: caff\xe8":            "2: this line is not plain UTF-8",
	"log: {}\nusers: [{receive: [*]}]":       `2: text that starts with "*" or "&" needs quotes`,
	"log: {}\ndata_dir: a: b":                "2: not valid YAML",
	"log: &a {<<: *a}":                       "1: log.<<: it merges itself",
	"```yaml\nlog: {}\n```":                  "1: this is a Markdown code fence",
	"listeners:\n- address:\u00a0a:1":        "2: listeners[0]: there is a no-break space",
	"log:\n\u00a0\u00a0level: info":          "2: there is a no-break space",
	"data_dir: “state”":                      "1: data_dir: YAML does not know curly quotes",
	"listener 1883":                          `1: expected "key: value" entries`,
	"log: {level:info}":                      "1: log.level: put a colon and a space",
	"log: {level: loud}":                     "1: log.level: expected one of debug, ",
	"data_dir: !env HOME":                    `1: data_dir: "!" starts a YAML tag`,
	"allow_anonymous: maybe":                 "1: allow_anonymous: expected true or false",
	"waiter: {result_ttl: 30}":               "1: waiter.result_ttl: a duration needs a unit, as in 30s",
	"waiter: {result_ttl: soon}":             "1: waiter.result_ttl: expected a duration",
	"waiter: {result_ttl: -1s}":              "1: waiter.result_ttl: a duration must be above zero",
	"waiter: {prefix: a/b}":                  "1: waiter.prefix: it must be one topic level",
	"limits: {max_packet_size: 1GiB}":        "1: limits.max_packet_size: expected a size from 64B to 256MiB",
	"limits: {max_packet_size: 8M}":          "1: limits.max_packet_size: expected a size such as",
	"limits: {max_packet_size: 100.000}":     "1: limits.max_packet_size: expected a size such as",
	"limits: {max_waits: 0}":                 "1: limits.max_waits: expected a whole number from 1",
	"listeners: {address: ':1'}":             "1: listeners: expected a list",
	"listeners: [{address: 1883}]":           "1: listeners[0].address: expected HOST:PORT",
	"listeners: [{}, {}]":                    "1: listeners[1].address: listeners[0].address has the same address",
	"listeners: [{address: ':1883'}]":        "1: listeners[0].address: anyone who can reach",
	"listeners: [{address: 'gateway:1883'}]": "1: listeners[0].address: anyone who can reach",
	"listeners:\n- tls:":                     "2: listeners[0].tls: TLS needs a cert and its key",
	"http: {address: 0.0.0.0:80}":            "1: http.address: anyone who can reach",
	"http: {origins: ['*']}":                 "1: http.origins[0]: expected an origin",
	"http: {origins: ['https://a/page']}":    "1: http.origins[0]: expected an origin",
	"http: {tls: {cert: server.pem}}":        "1: http.tls.cert: a certificate needs its key",
	"http: {tls: {cert: ca.pem, key: client.key}}": "1: http.tls.cert: " +
		"expected a PEM certificate and its unencrypted PEM key: private key does not match",
	"http: {tls: {cert: ca.pem, key: SECRET}}":     "1: http.tls.key: cannot read the file",
	"users:\n# - name: a":                          "1: users: no user is listed",
	"users: []":                                    "1: users: no user is listed",
	"users: {name: a}":                             "1: users: expected a list",
	"users: [a:SECRET]":                            `1: users[0]: expected "key: value" entries`,
	"users: [{name: a}]":                           "1: users[0].password_hash: this user could never log in",
	"users: [{name: a, password_hash: SECRET}]":    "1: users[0].password_hash: expected a bcrypt hash",
	"users:\n- password_hash: *SECRET":             `2: "*" starts an alias`,
	user + "allow_anonymous: true":                 "2: allow_anonymous: with users everyone must log in",
	"upstream: {url: 'http://me:SECRET@hub'}":      "1: upstream.url: expected a URL",
	"upstream: {url: 'tcp://me:1/SECRET@hub'}":     "1: upstream.url: expected a URL",
	"upstream: {url: tcp://a, password: SECRET}":   "1: upstream.password: put the password in a file",
	"upstream: {url: tcp://a, tls: {ca: ca.pem}}":  "1: upstream.tls: tcp:// does not use TLS",
	"upstream: {url: tls://a, tls: {ca: ca.key}}":  "1: upstream.tls.ca: the file holds no PEM certificate",
	"upstream: {url: tcp://a, subscribe: ['*.a']}": "1: upstream.subscribe[0]: a leading wildcard",
	"upstream: {url: tcp://a, qos: 3}":             "1: upstream.qos: expected a whole number from 0 to 2",
	"upstream: {url: tcp://a}\nlisteners: [{}]":    "1: upstream: with upstream no broker is embedded",

	"upstream: {url: tcp://a, password_file: password}": "1: upstream.password_file: " +
		"MQTT sends a password only with a user name",
	"upstream: {url: tcp://me@a, password_file: empty}": "1: upstream.password_file: the file is empty",
	"listeners: [{tls: {cert: ca.pem, key: ca.key, client_ca: ca.pem}}]": "1: listeners[0].tls.client_ca: " +
		"a certificate's common name must be a listed user",

	"data_sync: never": "1: data_sync: expected a duration such as 500ms, 30s, 10m, 1h30m or 2d; " +
		"or write always",
	"data_sync: 0":                       "1: data_sync: a duration must be above zero; or write always",
	"on_damaged_data: delete":            "1: on_damaged_data: expected one of stop, set_aside",
	"on_denied_publish: true":            "1: on_denied_publish: expected one of disconnect, drop",
	"limits: {memory: 128}":              "1: limits.memory: expected a size from 48MiB",
	"limits: {session_expiry: 1M}":       `1: limits.session_expiry: "M" could be minutes or months`,
	"limits: {session_expiry: 9999w}":    "1: limits.session_expiry: a duration can be at most 100 years",
	"everyone: {deny: [a]}":              "1: everyone: these grants are added to each user's",
	"listeners: [{anonymous_user: a}]":   "1: listeners[0].anonymous_user: expected the name of a listed user",
	anonymous("admin: true"):             "2: users[0].admin: this user is a listener's anonymous_user",
	anonymous("publish_by_get: on"):      "2: users[0].publish_by_get: HTTP logs users in by password",
	anonymous("deny: [{}]"):              `2: users[0].deny[0].topic: filter "": it is empty`,
	anonymous("deny: {topik: a}"):        "2: users[0].deny.topik: unknown key; did you mean topic?",
	anonymous("deny: [{topic: attesa}]"): `2: users[0].deny[0].topic: topics under "attesa"`,
	anonymous("receive: [$SYS.#]"):       `2: users[0].receive[0]: after the "$", filter "SYS.#": dot notation already`,
	"listeners: [{anonymous_user: a, tls: {cert: ca.pem, key: ca.key, client_ca: ca.pem}}]\n" + user: "1: " +
		"listeners[0].anonymous_user: with client_ca",
	upstreamUsers("{name: a, password_hash: " + hash + ", admin: true, publish_by_get: true}"): "2: " +
		"users[0].publish_by_get: any web page",

	"bridges: [{url: tcp://a, send: a}]":                     "1: bridges[0].name: every bridge needs a name",
	"bridges: [{name: a, send: a}]":                          "1: bridges[0].url: expected a URL",
	"bridges: [{name: a, url: [tcp://a, tcp://b], send: a}]": "1: bridges[0].url: a bridge has one URL",
	"bridges: [{name: a, url: tcp://localhost, send: a}]": "1: bridges[0].url: " +
		"this is one of this broker's own listeners",
	oneBridge("send: []"):                       "1: bridges[0]: this bridge would carry nothing",
	oneBridge("send: [$SYS/#]"):                 `1: bridges[0].send[0]: topics under "$"`,
	oneBridge("receive: [attesa]"):              `1: bridges[0].receive[0]: topics under "attesa"`,
	oneBridge("send: a, remote_prefix: site/#"): "1: bridges[0].remote_prefix: expected the first levels",
	oneBridge("send: a, password: SECRET"):      "1: bridges[0].password: put the password in a file",
	oneBridge("send: a, password_file: password"): "1: bridges[0].password_file: " +
		"MQTT sends a password only with a user name; add bridges[0].username",
	oneBridge("send: a}, {name: a, url: tcp://b, send: a"): "1: bridges[1].name: " +
		"the bridge on line 1 has the same name",
	oneBridge("send: a, client_id: x}, {name: b, url: tcp://a, send: b, client_id: x"): "1: " +
		"bridges[1].client_id: another bridge",
	oneBridge("send: a") + "\nupstream: {url: tcp://b}": "1: " +
		"bridges: bridges belong to the embedded broker",

	upstreamUsers("{name: a}") + "http: {}":                "3: http: HTTP logs users in by password",
	upstreamUsers("{name: a}, {name: a}"):                  "2: users[1].name: the user on line 2 has the same name",
	upstreamUsers("{admin: true}"):                         "2: users[0].name: every user needs a name",
	upstreamUsers("{name: a/b}"):                           "2: users[0].name: it must be one topic level",
	upstreamUsers("{name: a, password: SECRET}"):           "2: users[0].password: passwords are kept only as hashes",
	upstreamUsers("{name: a, password_hash:" + hash + "}"): "2: users[0].password_hash: put a colon and a space",
	upstreamUsers("{name: a, SECRET}"):                     "2: users[0]: an entry is not a known",
	upstreamUsers("{name: a, receive: [attesa.reply]}"): `2: users[0].receive[0]: ` +
		`topics under "attesa" are the service's own`,
	upstreamUsers("{name: a, receive: [plant.#]}"): `2: users[0].receive[0]: filter "plant.#": dot notation already`,
}

func anonymous(more string) string {
	return "listeners: [{anonymous_user: a}]\nusers: [{name: a, " + more + "}]\n"
}

func oneBridge(more string) string { return "bridges: [{name: a, url: tcp://a, " + more + "}]" }

func upstreamUsers(list string) string { return "upstream: {url: tcp://hub}\nusers: [" + list + "]\n" }

func TestAFaultNamesItsPlaceAndCauseButNoSecret(t *testing.T) {
	t.Chdir(secrets(t))
	for yaml, want := range faulty {
		_, err := config.Parse("a.yaml", []byte(yaml), config.Overrides{})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "a.yaml:"+want) ||
			strings.Contains(got, "\n") || strings.Contains(got, "SECRET") {
			t.Errorf("%s\n got %s\nwant a.yaml:%s…", yaml, got, want)
		}
	}
}

func TestAllFaultsAreReportedAtOnceInOrder(t *testing.T) {
	_, err := config.Parse("a.yaml", []byte("waiter: {result_ttl: 1}\nlimts: {}\nlog: {level: x, format: y}"),
		config.Overrides{Listen: []string{"0.0.0.0:1883"}})
	places := regexp.MustCompile(`(?m)^(a.yaml:\d+: )?\S+:`).FindAllString(fmt.Sprint(err), -1)
	equal(t, "faults", places, []string{
		"--listen:",
		"a.yaml:1: waiter.result_ttl:",
		"a.yaml:2: limts:",
		"a.yaml:3: log.level:",
		"a.yaml:3: log.format:",
	})
}

func TestFlagsAreCheckedAsTheFileIs(t *testing.T) {
	for want, o := range map[string]config.Overrides{
		"--listen: expected HOST:PORT":  {Listen: []string{"tcp://me:SECRET@hub:1883"}},
		"--listen: with --upstream":     {Listen: []string{":0"}, Upstream: "tcp://hub"},
		"--allow-anonymous: with users": {AllowAnonymous: new(true)},
		"--prefix: it must be one":      {Prefix: "#"},
		"--ca: tcp:// does not use TLS": {Upstream: "tcp://hub", CA: "ca.pem"},
		"ATTESA_PASSWORD: MQTT sends":   {Upstream: "tcp://hub", Password: "SECRET"},
	} {
		_, err := config.Parse("a.yaml", []byte(user), o)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("got %s, want %s…", got, want)
		}
	}
}

func TestAliasesCannotMultiplyAFileWithoutBound(t *testing.T) {
	merges := "&a0 {level: info}"
	for i := range 40 {
		merges += fmt.Sprintf(", &a%d {<<: [*a%d, *a%[2]d]}", i+1, i)
	}
	_, err := config.Parse("a.yaml", []byte("log: {<<: ["+merges+"]}"), config.Overrides{})
	if !strings.Contains(fmt.Sprint(err), "aliases expanded") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	for yaml := range faulty {
		f.Add(yaml)
	}
	namesAFile := regexp.MustCompile(`tls|password_file`)
	f.Fuzz(func(t *testing.T, yaml string) {
		if namesAFile.MatchString(yaml) && strings.ContainsAny(yaml, `/\`) {
			t.Skip("the fuzzer must not open files outside this directory")
		}
		c, err := config.Parse("a.yaml", []byte(yaml), config.Overrides{})
		if err != nil {
			if !regexp.MustCompile(`\A(a\.yaml:\d+: .+\n?)+\z`).MatchString(err.Error()) {
				t.Fatalf("a fault has no place: %v", err)
			}
			return
		}
		equal(t, "either listeners or upstream", len(c.Listeners) == 0, c.Upstream != nil)
		equal(t, "users and allow_anonymous", len(c.Users) > 0 && c.AllowAnonymous, false)
		equal(t, "restart for no change", c.NeedsRestart(c), nil)
	})
}
