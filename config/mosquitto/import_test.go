package mosquitto_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/config/mosquitto"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

// What mosquitto_passwd made of the password "secret".
const (
	hash6 = "$6$JEXYYnBWFkyTlEJn$" +
		"D5iHw1roJorMJd4UqGqguIF4ImHW45lb+H1oIDRkmXLoT+XgJc/5WfgU/uxfOV0/huT04xPhSInps/YL7c4XVg=="
	hash7 = "$7$101$+ZvnFpdkNF5ZNZDM$" +
		"PGwdu/ueyuWCkEzjonCbKfEuR9IYxDKSCka5we/Fg8dcsQKCx8CUB+fsVp4DVGAbOZl4EZM/tZN7AyWoffJMvQ=="
)

type files = map[string]string

// save writes files in the working directory, beside what most of them name.
func save(t testing.TB, given files) {
	t.Helper()
	certificate, err := os.ReadFile(testbed.Authority(t).File)
	check(t, err)
	usual := files{
		"passwords": "ann:" + hash7 + "\nbob:" + hash6,
		"acl":       "user ann\ntopic a/#",
		"other":     "",
		"tls.pem":   string(certificate),
	}
	for _, set := range []files{usual, given} {
		for name, text := range set {
			check(t, os.MkdirAll(filepath.Dir(name), 0o700))
			check(t, os.WriteFile(name, []byte(text), 0o600))
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// imported returns YAML that loads and the notes, with paths from the working directory.
func imported(t *testing.T, given files) (yaml, notes string, err error) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	save(t, given)
	result, err := mosquitto.Import("mosquitto.conf", "")
	if err != nil {
		return "", "", fmt.Errorf("%s", strings.ReplaceAll(err.Error(), dir+"/", ""))
	}
	yaml = result.YAML
	if _, err := config.Parse("attesa.yaml", []byte(yaml), config.Overrides{}); err != nil {
		t.Errorf("%v\n%s", err, yaml)
	}
	for _, n := range result.Notes {
		notes += n.String() + "\n"
	}
	return strings.ReplaceAll(yaml, dir+"/", ""), strings.ReplaceAll(notes, dir+"/", ""), nil
}

var site = files{
	"mosquitto.conf": `# A site.
persistence true
persistent_client_expiration 2m
max_packet_size 1048576
set_tcp_nodelay true
log_dest syslog
include_dir conf.d
`,
	"conf.d/10-access.conf": `allow_anonymous true
password_file passwords
acl_file site rules
listener 1883 127.0.0.1
listener 8883
certfile tls.pem
keyfile tls.pem
`,
	"conf.d/20-cloud.conf": `connection cloud
address cloud.example:8883
bridge_cafile tls.pem
remote_clientid milan
remote_username site
remote_password p@ss word
topic tele/# out 1 "" site/milan/
topic # in 1 orders/ site/milan/orders/
`,
	"conf.d/README": "Any file that ends in .conf is read.",
	"site rules": `topic read $SYS/#

user ann
topic readwrite #
topic deny living room/safe

user bob
topic read one
topic write +

pattern write tele/%u/#
pattern $SYS/broker/connection/%c/#
`,
}

const siteYAML = `# Imported from Mosquitto. Check it with: attesa validate FILE

listeners:
  - address: "127.0.0.1:1883"
    anonymous_user: "anonymous"
  - address: "0.0.0.0:8883"
    tls:
      cert: "tls.pem"
      key: "tls.pem"
    anonymous_user: "anonymous"

everyone:
  publish: ["tele/%u/#", "$SYS/broker/connection/%c/state"]
  receive: ["$SYS/broker/connection/%c/#"]

# Nobody is an admin yet. To see everyone's clients and waits, and the bridges, give a user admin: true.
users:
  - name: "ann"
    password_hash: "` + hash7 + `"
    publish: ["*"]
    receive: ["*"]
    deny: ["living room/safe"]
  - name: "bob"
    password_hash: "` + hash6 + `"
    publish: [{topic: "+"}]
    receive: [{topic: "one"}]
  - name: "anonymous"
    receive: ["$SYS/#"]

# As Mosquitto does: a device stays connected when one of its topics is denied.
on_denied_publish: drop

bridges:
  - name: "cloud"
    url: "tls://site:p%40ss%20word@cloud.example:8883"
    client_id: "milan"
    tls:
      ca: "tls.pem"
    send: ["tele/#"]
    receive: ["orders/#"]
    remote_prefix: "site/milan"

# Beside this file. The systemd unit and the container set /var/lib/attesa instead.
data_dir: attesa-data

limits:
  max_packet_size: 1MiB
  session_expiry: 60d
`

func TestASiteImportsAlikeHoweverItWasSaved(t *testing.T) {
	firstSpace := regexp.MustCompile(`(?m)^(topic \w+|\w+) `)
	for name, change := range map[string]func(string) string{
		"as it is":        strings.Clone,
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"byte-order mark": func(s string) string { return "\ufeff" + s },
		"no last newline": strings.TrimSpace,
		"indented":        strings.NewReplacer("\n", " \t\n  ").Replace,
		"tabs":            func(s string) string { return firstSpace.ReplaceAllString(s, "$1\t \t") },
		"Latin-1 comment": func(s string) string { return s + "\n  # caff\xe8" },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		saved := files{"passwords": change("ann:" + hash7 + "\nbob:" + hash6 + "\n")}
		for file, text := range site {
			saved[file] = change(text)
		}
		yaml, notes, err := imported(t, saved)
		places := strings.Join(regexp.MustCompile(`(?m)^\S+ \w+`).FindAllString(notes, -1), ", ")
		if want := "conf.d/10-access.conf:6: certfile, conf.d/20-cloud.conf:6: remote_password, " +
			"mosquitto.conf:2: persistence, mosquitto.conf:6: log_dest"; err != nil ||
			yaml != siteYAML || places != want {
			t.Errorf("%s: %v\n%s\n%s", name, err, notes, yaml)
		}
	}
}

func TestARelativePathIsBesideTheFileOrElseInTheWorkingDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, files{
		"etc/a.conf": "password_file users\nacl_file etc/rules",
		"etc/users":  "ann:" + hash7,
		"etc/rules":  "pattern a/b",
		"etc/b.conf": "acl_file acl",
		"etc/acl":    "",
	})
	result, err := mosquitto.Import("etc/a.conf", "")
	check(t, err)
	if !strings.Contains(result.YAML, `"ann"`) || !strings.Contains(result.YAML, `"a/b"`) {
		t.Error(result.YAML)
	}
	if _, err := mosquitto.Import("etc/b.conf", ""); !strings.Contains(fmt.Sprint(err), "write the whole path") {
		t.Errorf("with two files of that name: %v", err)
	}
}

const (
	open   = "allow_anonymous true\nlistener 1883\n"
	closed = "password_file passwords\nacl_file acl\nlistener 1883\n"
	secure = "certfile tls.pem\nkeyfile tls.pem\ncafile tls.pem\nrequire_certificate true\n"
	apart  = "per_listener_settings true\nlistener 1883\npassword_file passwords\n"
	bridge = open + "connection far\naddress far.example\n"
)

func conf(text string) files { return files{"mosquitto.conf": text} }

func withFile(name, text string) files { return files{"mosquitto.conf": closed, name: text} }

func TestWhatWouldGrantMoreIsRefusedWithItsLine(t *testing.T) {
	for want, given := range map[string]files{
		"mosquitto.conf:4: auth_plugin: a plugin":    conf(closed + "auth_plugin /lib/auth.so"),
		"mosquitto.conf:4: plugin_opt_key: a plugin": conf(closed + "plugin_opt_key SECRET"),
		"mosquitto.conf:3: mount_point":              conf(open + "mount_point tenant/"),
		"mosquitto.conf:3: bind_interface":           conf(open + "bind_interface eth1"),
		"mosquitto.conf:3: clientid_prefixes":        conf(open + "clientid_prefixes SECRET"),
		"mosquitto.conf:7: require_certificate":      conf(closed + secure),
		"mosquitto.conf:8: use_subject_as_username":  conf(closed + secure + "use_subject_as_username true"),
		"mosquitto.conf:9: crlfile": conf(closed + secure +
			"use_identity_as_username true\ncrlfile other"),
		"mosquitto.conf:3: certfile: TLS needs both":      conf(open + "certfile tls.pem"),
		"mosquitto.conf:5: password_file: Attesa has one": conf(apart + "listener 1884\npassword_file other"),
		"mosquitto.conf:7: acl_file: Attesa has one": conf(apart +
			"acl_file acl\nlistener 1884\nallow_anonymous true\nacl_file other"),
		"mosquitto.conf:6: acl_file: the users of another": conf(apart +
			"listener 1884\nallow_anonymous true\nacl_file acl"),
		"mosquitto.conf:3: per_listener_settings":          conf(open + "per_listener_settings true"),
		"mosquitto.conf:4: acl_file: mosquitto.conf:2":     conf(closed + "acl_file other"),
		"mosquitto.conf:3: acl-file":                       conf(open + "acl-file acl"),
		"mosquitto.conf:3: acl_fle: unknown option; did":   conf(open + "acl_fle acl"),
		"mosquitto.conf:3: acl_file: cannot read missing":  conf(open + "acl_file missing"),
		"mosquitto.conf:3: include_dir: open missing":      conf(open + "include_dir missing"),
		"mosquitto.conf:1: allow_anonymous: expected true": conf("allow_anonymous no"),
		"mosquitto.conf:2: listener: expected a port":      conf("allow_anonymous true\nlistener 127.0.0.1:1883"),
		"mosquitto.conf:1: expected an option's name":      conf("ann:SECRET"),
		"mosquitto.conf:1: topic: this belongs to":         conf("topic read a"),
		"mosquitto.conf: no listener can be":               conf("listener 1883"),
		"mosquitto.conf: it is not plain text":             conf("# a\rlistener 1883\r"),
		"mosquitto.conf:5: topic: expected a pattern":      conf(bridge + "topic a sideways"),
		"mosquitto.conf:6: bridge_capath":                  conf(bridge + "topic a\nbridge_capath /etc/ours"),
		`acl:1: expected "user"`:                           withFile("acl", "usr ann\ntopic #"),
		"acl:1: there is a no-break space":                 withFile("acl", "topic\u00a0deny a"),
		"acl:1: topic: expected read":                      withFile("acl", "topic denied a"),
		`acl:1: topic: filter "a # why"`:                   withFile("acl", "topic deny a # why"),
		"acl:1: topic: the topic is not UTF-8":             withFile("acl", "topic deny caff\xe8"),
		"passwords:2: line 1 has another password":         withFile("passwords", "ann:"+hash6+"\nann:"+hash7),
		"mosquitto.conf:1: password_file: no user":         withFile("passwords", "ann:SECRET"),
		"acl:1: pattern: mosquitto.conf:4 makes %c": {
			"mosquitto.conf": closed + "use_username_as_clientid true\nlistener 1884",
			"acl":            "pattern %c/#",
		},
		`d/b.conf:1: acl_file: no "listener" line`: {
			"mosquitto.conf": apart + "include_dir d",
			"d/b.conf":       "acl_file acl",
		},
	} {
		if _, _, err := imported(t, given); !strings.HasPrefix(fmt.Sprint(err), want) ||
			strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v\nwant %s…", err, want)
		}
	}
}

func TestWhatIsLeftBehindIsNamed(t *testing.T) {
	for _, c := range []struct {
		given            files
		note, has, lacks string
	}{
		{conf(""), "mosquitto.conf: it names no listener", `"127.0.0.1:1883"`, "anonymous"},
		{withFile("acl", "# none yet"), "mosquitto.conf:2: acl_file: acl is empty", `"ann"`, "receive"},
		{conf("allow_anonymous true\nport 1884\nbind_address ::1"), "", `"[::1]:1884"`, "1883"},
		{conf(open + "max_connections 5 # few"), "", "max_connections: 5", "users"},
		{conf(open + "listener 1883 ::"), "mosquitto.conf:3: listener: left out", "0.0.0.0:1883", "::"},
		{conf(open + "listener 0 /run/mqtt"), "mosquitto.conf:3: listener: left out", "1883", "/run"},
		{conf(open + "listener 8883\npsk_hint a"), "mosquitto.conf:3: listener: left out", "1883", "8883"},
		{conf(open + "protocol websockets"), "mosquitto.conf:3: protocol:", "websocket:", "users"},
		{conf(open + "message_size_limit 2048"), "mosquitto.conf:3: message_size_limit:",
			"max_packet_size: 2KiB", "users"},
		{conf(open + "retain_available false"), "mosquitto.conf:3: retain_available:",
			"allow_anonymous: true", "users"},
		{conf(open), "", "on_denied_publish: drop", "users"},
		{conf(open + "acl_file acl"), "acl:1: user: left out", `anonymous_user: "anonymous"`, `"ann"`},
		{conf(open + secure), "mosquitto.conf:6: require_certificate:", "replace-with-a-common-name", "anonymous"},
		{
			conf("acl_file acl\nlistener 8883\n" + secure + "use_identity_as_username true"),
			"mosquitto.conf:6: require_certificate:",
			`name: "ann"`,
			"password_hash",
		},
		{conf(apart + "listener 1884"), "mosquitto.conf:4: listener: left out", "1883", "1884"},
		{
			conf(apart + "acl_file acl\nlistener 1884\npassword_file passwords"),
			"mosquitto.conf:5: listener: this has no acl_file",
			`"a/#"`,
			`"*"`,
		},
		{withFile("passwords", "ann:"+hash7+"\nbob:SECRET"), "passwords:2: left out", `"ann"`, "bob"},
		{withFile("passwords", "ann:"+hash7+"\nSECRET"), "passwords:2: left out", `"ann"`, "SECRET"},
		{withFile("passwords", "ann:"+hash7+"\na/b:"+hash7), "passwords:2: left out", `"ann"`, "a/b"},
		{withFile("acl", "topic a/b"), "acl:1: topic: left out", `"ann"`, "a/b"},
		{withFile("acl", "user ann\ntopic a/%u"), "acl:2: topic: left out", `"ann"`, "%u"},
		{withFile("acl", "user ann\ntopic deny a/%u"), "acl:2: topic:", `deny: ["a/+"]`, "%u"},
		{withFile("acl", "pattern attesa/wait/%u"), "acl:1: pattern: left out", `"ann"`, "attesa/wait"},
		{
			withFile("acl", "pattern #\npattern deny a/#\nuser ann\ntopic read a/b"),
			"acl:2: pattern: this now also beats the topic lines of the user ann",
			"everyone:\n  publish: [\"*\"]\n  receive: [\"*\"]\n  deny:",
			"anonymous",
		},
		{withFile("acl", "pattern #\npattern deny a/#\nuser ann\ntopic #"), "", hash6 + "\"\n    deny:", "]\n  deny:"},
		{
			files{"mosquitto.conf": closed + "use_username_as_clientid true", "acl": "pattern %c/#"},
			"mosquitto.conf:4: use_username_as_clientid:",
			"%u/#",
			"%c",
		},
		{
			conf(bridge + "topic # both"),
			"",
			"tcp://far.example:1883\"\n    send: [\"*\"]\n    receive: [\"*\"]",
			"prefix",
		},
		{conf(bridge + "topic $SYS/# in"), "mosquitto.conf:3: connection: left out", "1883", "bridges"},
		{
			conf(bridge + "topic a\nbridge_identity x\nbridge_psk SECRET"),
			"mosquitto.conf:3: connection: left out",
			"1883",
			"bridges",
		},
		{conf(bridge + "topic a\nbridge_capath /etc/ssl/certs/"), "", "tls://far.example:1883", "ca:"},
	} {
		yaml, notes, err := imported(t, c.given)
		noted := strings.Contains(notes, c.note) && (c.note != "" || notes == "")
		if err != nil || !noted || !strings.Contains(yaml, c.has) ||
			strings.Contains(yaml, c.lacks) || strings.Contains(notes, "SECRET") {
			t.Errorf("%+v: %v\n%s\n%s", c, err, notes, yaml)
		}
	}
}

func FuzzWhatIsImportedLoads(f *testing.F) {
	f.Add("a/b/%u", "bob", "tele/# both 1 x/ y/x/")
	f.Add(`"q": [\`, "no", `# out 0 "" a/`)
	f.Fuzz(func(t *testing.T, topic, name, mapping string) {
		if strings.ContainsAny(mapping, "\r\n") {
			t.Skip("the fuzzer must not name files")
		}
		_, _, _ = imported(t, files{ // which fails the test if the YAML does not load
			"mosquitto.conf": closed + "connection far\naddress far.example\ntopic " + mapping,
			"passwords":      name + ":" + hash6,
			"acl": "pattern deny " + topic + "\npattern write " + topic +
				"\nuser " + name + "\ntopic read " + topic,
		})
	})
}
