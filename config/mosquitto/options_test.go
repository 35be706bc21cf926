package mosquitto_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/config/mosquitto"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func expectYAML(t *testing.T, given files, parts ...string) {
	t.Helper()
	yaml, notes, err := imported(t, given)
	for _, part := range parts {
		if err != nil || !strings.Contains(yaml, part) {
			t.Errorf("%v: %v; no %s in:\n%s%s", given, err, part, notes, yaml)
		}
	}
}

func TestValidOptionsAreTaken(t *testing.T) {
	expectYAML(t, conf("maximum_qos 1\nretained_persistence true\npersistent_client_expiration 3600s\n"+bridge+`
bridge_session_expiry_interval 60
bridge_receive_maximum 10
bridge_tcp_keepalive 60 10 3
bridge_tcp_user_timeout 1000
bridge_max_topic_alias 10
bridge_reload_type lazy
bridge_ciphers HIGH
bridge_ciphers_tls1.3 TLS_AES_128_GCM_SHA256
topic "a b/#"
listener 9883
protocol http_api
http_dir /usr/share/mosquitto/dashboard`), "session_expiry: 1h", "data_dir:", `send: ["a b/#"]`, "1883\"\n\n")
}

const (
	passwordPlugin = " /usr/lib/mosquitto_password_file.so\nplugin_opt_password_file passwords\n"
	aclPlugin      = ` C:\mosquitto\mosquitto_acl_file.dll` + "\nplugin_opt_acl_file acl\n"
)

func TestPluginsForFilesImportAsTheOptionsDo(t *testing.T) {
	want, _, err := imported(t, conf(closed))
	check(t, err)
	for _, text := range []string{
		"listener 1883\nplugin" + passwordPlugin + "plugin" + aclPlugin,
		"per_listener_settings true\nglobal_plugin" + passwordPlugin + "listener 1883\nplugin" + aclPlugin,
		"plugin_load a" + passwordPlugin + "plugin_load b" + aclPlugin +
			"listener 1883\nplugin_use a\nplugin_use b\nlistener 1884",
	} {
		expectYAML(t, conf(text), want)
	}
}

func TestWhatCannotBeKeptAsStrictIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"3: max_packet_size: Attesa's limit is at least 64":    open + "max_packet_size 50",
		"3: message_size_limit: Attesa's limit is at least 64": open + "message_size_limit 50",
		"3: plugin_use: no plugin_load":                        open + "plugin_use a",
		"3: plugin: it needs plugin_opt_acl_file":              open + "plugin mosquitto_acl_file.so",
		"5: plugin_opt_strict: unknown option":                 open + "plugin" + aclPlugin + "plugin_opt_strict 1",
		"5: plugin_opt_acl_file: mosquitto.conf:3 names":       open + "acl_file other\nplugin" + aclPlugin,
	} {
		if _, _, err := imported(t, conf(text)); !strings.HasPrefix(fmt.Sprint(err), "mosquitto.conf:"+want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestNobodyIsToldToHashAHash(t *testing.T) {
	const plugins = "bob:PBKDF2$sha512$100000$c2FsdA==$aGFzaA=="
	for _, passwords := range []string{plugins, "ann:" + hash7 + "\n" + plugins, "ann:" + hash7 + "\nbob:plain"} {
		_, notes, err := imported(t, withFile("passwords", passwords))
		if said := fmt.Sprint(notes, err); strings.Contains(said, "-U") || !strings.Contains(said, "passwords again") {
			t.Error(said)
		}
	}
}

func TestABridgeKeepsItsPrefixesAndItsNotifications(t *testing.T) {
	for lines, want := range map[string]string{
		`topic td/# out 1 aws/ edge/7/`:     `send: [{filter: "td/#", local_prefix: "aws", remote_prefix: "edge/7"}]`,
		`topic # in 0 far/ ""`:              `receive: [{filter: "*", local_prefix: "far"}]`,
		`topic a/# out 0 "my site/" x- # a`: `[{filter: "*", local_prefix: "my site/a", remote_prefix: "x-a"}]`,
		`topic on out 0 a/ b/`:              `[{topic: "on", local_prefix: "a", remote_prefix: "b"}]`,

		"topic a/#\ntopic b/# out 0 \"\" x/":    `send: ["a/#", {filter: "b/#", remote_prefix: "x"}]`,
		"topic a\nnotification_topic site/link": `state_topic: "site/link"`,
		"topic a\nkeepalive_interval 120":       "keep_alive: \"2m\"",

		"topic a/# out 0 \"\" x/\nnotification_topic link": `send: [{filter: "a/#", remote_prefix: "x"}]`,

		"topic a\nbridge_cafile tls.pem\nbridge_alpn x-amzn-mqtt-ca": `alpn: "x-amzn-mqtt-ca"`,
	} {
		expectYAML(t, conf(bridge+lines), want)
	}
	for _, lines := range []string{"notifications false", "notifications_local_only true"} {
		yaml, _, err := imported(t, conf(bridge+"topic a\nnotification_topic site/link\n"+lines))
		if err != nil || strings.Contains(yaml, "state_topic") {
			t.Errorf("%s: %v\n%s", lines, err, yaml)
		}
	}
}

func TestWhatWouldBreakTLSIsSaidBeforeTheSwitch(t *testing.T) {
	content := func(c *testbed.Certificate) string {
		text, err := os.ReadFile(c.File)
		check(t, err)
		return string(text)
	}
	const listener = open + "certfile tls.pem\nkeyfile tls.pem\n"
	issuing := testbed.Authority(t).Issue("issuing", testbed.AsAuthority)
	for want, text := range map[string]string{
		"listeners[0].tls.cert: the certificate expired": content(issuing.Issue("a", testbed.Until(time.Now()))),
		"will not start until this is mended":            strings.ReplaceAll(content(issuing), "PRIVATE", "OTHER"),
	} {
		if notes := notesOf(t, files{"mosquitto.conf": listener, "tls.pem": text}); !strings.Contains(notes, want) {
			t.Errorf("no %q in:\n%s", want, notes)
		}
	}
	expectYAML(t, files{
		"mosquitto.conf": listener + "capath cas",
		"tls.pem":        content(issuing.Issue("site").Alone()),
		"cas/1a2b.0":     content(issuing.Alone()),
	}, `intermediates: "cas/1a2b.0"`)
}

// notesOf is for files whose YAML need not load.
func notesOf(t *testing.T, given files) string {
	t.Helper()
	t.Chdir(t.TempDir())
	save(t, given)
	result, err := mosquitto.Import("mosquitto.conf", "")
	check(t, err)
	return fmt.Sprint(result.Notes)
}

func TestASavedSessionGoesToItsOwnerOrToNobody(t *testing.T) {
	const (
		mixed  = "allow_anonymous true\n" + closed
		byName = "acl_file acl\nlistener 8883\n" + secure + "use_identity_as_username true"
		stray  = "ann\x00\xff\x01" // as Mosquitto before 2.0.16 saves for a client with no name
	)
	as := func(user string) mosquitto.Owner { return mosquitto.Owner{Known: true, User: user} }
	far := mosquitto.Owner{Known: true, Bridge: "far"}
	for i, c := range []struct {
		conf, id, name string
		port           uint16
		want           mosquitto.Owner
	}{
		{open, "a", "anyone", 1883, as("")},
		{closed, "a", "bob", 1883, as("bob")},
		{closed, "a", "gone", 1883, mosquitto.Owner{}},
		{closed, "a", "", 0, mosquitto.Owner{}},
		{mixed, "a", "", 1883, as("anonymous")},
		{mixed, "a", stray, 1883, as("anonymous")},
		{mixed, "a", "gone", 1883, mosquitto.Owner{}},
		{byName, "a", "plug7", 8883, mosquitto.Owner{Known: true, User: "plug7", Unlisted: true}},
		{byName, "a", stray, 8883, mosquitto.Owner{}},
		{bridge + "topic a", "local.elsewhere.far", "", 0, far},
		{bridge + "topic a\nclientid milan", "local.milan", "", 0, far},
		{bridge + "topic a\nlocal_clientid own", "own", "", 0, far},
	} {
		t.Chdir(t.TempDir())
		save(t, conf("persistence true\n"+c.conf))
		result, err := mosquitto.Import("mosquitto.conf", "data")
		check(t, err)
		if got := result.Persistence.Owner(c.id, c.name, c.port); got != c.want {
			t.Errorf("case %d: got %+v, want %+v", i, got, c.want)
		}
	}
}
