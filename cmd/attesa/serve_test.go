//go:build unix

package main

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

const (
	servedPassword = "correct horse"
	onFreePort     = "listeners:\n  - address: 127.0.0.1:0\n"
	reloaded       = "reloaded the configuration"
)

var servedHash = testbed.Hash(servedPassword)

func userLine(name, grant string) string {
	return fmt.Sprintf("  - {name: %s, password_hash: %q, publish: [%[3]s], receive: [%[3]s]}\n",
		name, servedHash, grant)
}

// A served is the real binary, and the file that it was started with.
type served struct {
	*testbed.Server
	t    *testing.T
	file string
}

func serveFile(t *testing.T, yaml string) served {
	t.Helper()
	file := testbed.File(t, "attesa.yaml", yaml)
	return served{testbed.Serve(t, "--config", file), t, file}
}

// hangUp sends SIGHUP, and waits for what the log then says.
func (s served) hangUp(pattern string) {
	s.t.Helper()
	lines := strings.Count(s.Log.String(), "\n")
	if err := s.Signal(syscall.SIGHUP); err != nil {
		s.t.Fatal(err)
	}
	s.Log.Await(s.t, fmt.Sprintf(`\A(?:.*\n){%d,}.*%s`, lines, pattern))
}

func (s served) reload(yaml, pattern string) {
	s.t.Helper()
	writeConfiguration(s.t, s.file, yaml)
	s.hangUp(pattern)
}

func (s served) tryLogin(user string) (*mqtt.Client, error) {
	return mqtt.TryDial(s.t, s.Address, mqtt.Options{Version: 5, Username: user, Password: servedPassword})
}

// waiting logs in, and arms a wait for any message.
func (s served) waiting(user string) *mqtt.Client {
	s.t.Helper()
	c := mqtt.Dial(s.t, s.Address, mqtt.Options{Version: 5, Username: user, Password: servedPassword})
	c.Subscribe("attesa/reply/"+user, 1)
	c.Publish("attesa/wait", waitForAnything(user))
	return c
}

func waitForAnything(user string) string {
	return fmt.Sprintf(`{"message_class":"*","reply_to":"attesa/reply/%s"}`, user)
}

func TestSIGHUPAppliesUsersGrantsLimitsAndLogLevelAndKeepsWaits(t *testing.T) {
	s := serveFile(t, onFreePort+"users:\n"+userLine("stays", "old")+userLine("leaves", "old"))
	stays, leaves := s.waiting("stays"), s.waiting("leaves")
	if strings.Contains(s.Log.String(), "DEBUG") {
		t.Error("the log starts at debug")
	}

	s.reload(onFreePort+"log: {level: debug}\nlimits: {max_waits_per_client: 1}\nusers:\n"+
		userLine("stays", "new")+userLine("joins", "old, new"), reloaded)
	if code := leaves.ExpectClosed(); code != 0x87 {
		t.Errorf("the removed user was told %#02x", code)
	}
	stays.Publish("attesa/wait", waitForAnything("stays"))
	stays.ExpectRejected("limit")
	joins := s.waiting("joins")
	joins.Publish("old", "withdrawn")
	joins.Publish("new", "granted")
	stays.Expect("matched", "granted")
	s.Log.Await(t, "DEBUG.*rejected a request")
}

func TestSIGHUPReadsACertificateThatWasRenewedInPlace(t *testing.T) {
	ca := testbed.Authority(t)
	file := ca.Issue("old").File
	s := serveFile(t, onFreePort+fmt.Sprintf("  - {address: '127.0.0.1:0', tls: {cert: %[1]q, key: %[1]q}}", file))
	address, pending := s.Log.Await(t, `url=tls://(\S+)`)[1], s.waiting("a")
	expectCertificate := func(want string) {
		t.Helper()
		conn, err := tls.Dial("tcp", address, ca.Client(nil))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != want {
			t.Errorf("got certificate %s, want %s", got, want)
		}
	}

	writeConfiguration(t, file, "-----BEGIN CERTIFICATE-----\nhalf written")
	s.hangUp(`refused.*listeners\[1\].tls.cert`)
	expectCertificate("old")
	if err := os.Rename(ca.Issue("renewed").File, file); err != nil {
		t.Fatal(err)
	}
	s.hangUp(reloaded)
	expectCertificate("renewed")
	pending.Publish("a", "kept")
	pending.Expect("matched", "kept")
}

func TestAReloadThatCannotBeAppliedWholeChangesNothing(t *testing.T) {
	s := serveFile(t, onFreePort+"users:\n"+userLine("stays", "a"))
	stays, others := s.waiting("stays"), "users:\n"+userLine("joins", "a")
	for yaml, named := range map[string]string{
		onFreePort + others + "limits: {max_wiats: 1}":               `attesa.yaml:5: limits.max_wiats: unknown key`,
		onFreePort + others + "log: [":                               `attesa.yaml:\d`,
		onFreePort + "users:\n":                                      `no user is listed`,
		onFreePort + others + "waiter: {prefix: other}\ndata_dir: a": `needs_restart="waiter.prefix, data_dir"`,
		onFreePort + others + "log: {format: json}":                  `needs_restart=log.format`,
		onFreePort + "    websocket: true\n" + others:                `needs_restart=listeners\[0\].websocket`,
		onFreePort + "  - address: 127.0.0.1:0\n" + others:           `needs_restart=listeners`,
		onFreePort + others + "http: {address: '127.0.0.1:0'}":       `needs_restart=http`,
	} {
		s.reload(yaml, "refused to reload.*"+named)
		if _, err := s.tryLogin("joins"); !errors.Is(err, mqtt.Refusal(0x86)) {
			t.Fatalf("the new user got %v after\n%s", err, yaml)
		}
	}
	if err := os.Remove(s.file); err != nil {
		t.Fatal(err)
	}
	s.hangUp("refused to reload.*attesa.yaml")
	stays.Publish("a", "kept")
	stays.Expect("matched", "kept")
	s.reload(onFreePort+others, reloaded)
	s.waiting("joins")
}

func TestSIGHUPNeverOpensABrokerWhoseFileHasBeenEmptied(t *testing.T) {
	file := testbed.File(t, "attesa.yaml", "users:\n"+userLine("stays", "a"))
	s := served{testbed.Serve(t, "--config", file, testbed.Listen), t, file}
	s.reload("", "refused to reload.*users")
	if _, err := s.tryLogin(""); err == nil {
		t.Error("it is open")
	}
	s.reload("allow_anonymous: true", reloaded)
	s.waiting("anyone")
}

func TestAStopSignalInterruptsWaitsAndSucceeds(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		s := served{testbed.Serve(t, testbed.Listen), t, ""}
		c := s.waiting("a")
		s.hangUp(reloaded) // without a file too
		if err := s.Signal(signal); err != nil {
			t.Fatal(err)
		}
		c.Expect("interrupted")
		if code, status := c.ExpectClosed(), s.Wait(); code != 0x8B || status != 0 {
			t.Errorf("%v: DISCONNECT %#02x and exit status %d", signal, code, status)
		}
	}
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	taken := testbed.Serve(t, testbed.Listen).Address
	for args, want := range map[string]string{
		"--listen " + taken:                     `(?s)` + taken + `.*Another program has that port.*--upstream`,
		testbed.Listen + " --http " + taken:     `(?s)` + taken + `.*Another program has that port.*--http`,
		"--listen 0.0.0.0:0":                    `anyone who can reach this address.*--allow-anonymous`,
		"--listen :0":                           `anyone who can reach this address`,
		testbed.Listen + " --http 0.0.0.0:0":    `--http.*anyone who can reach this address`,
		testbed.Listen + " --config=":           `--config is empty`,
		testbed.Listen + " --config=absent.yml": `absent.yml`,
	} {
		p := testbed.Run(t, exec.Command(testbed.Binary(t), strings.Fields("serve "+args)...))
		p.Log.Await(t, want)
		if p.Wait() <= 0 || strings.Contains(p.Log.String(), "listening") {
			t.Errorf("%s: exit status %d after\n%s", args, p.Wait(), p.Log)
		}
	}
}

func TestAJSONLogIsOneFlatObjectALine(t *testing.T) {
	file := testbed.File(t, "attesa.yaml", onFreePort+"log: {format: json, level: debug}\nusers:\n"+userLine("a", "a"))
	p := testbed.Run(t, exec.Command(testbed.Binary(t), "serve", "--config", file))
	s := served{&testbed.Server{Process: p, Address: p.Log.Await(t, `"url":"tcp://([^"]+)`)[1]}, t, file}
	c := s.waiting("a")
	c.PublishMessage(mqtt.Message{Topic: "two\nlines \"\x1b[2J", QoS: 1})
	s.reload("a: 1\nb: 2", "refused to reload")
	s.Stop()
	for line := range strings.Lines(s.Log.String()) {
		var record map[string]json.RawMessage
		err := json.Unmarshal([]byte(line), &record)
		if err != nil || record["time"] == nil || record["level"] == nil || record["msg"] == nil {
			t.Errorf("not a record: %s", line)
		}
		for key, value := range record {
			if value[0] == '{' {
				t.Errorf("%s is a Go struct in %s", key, line)
			}
		}
	}
	s.Log.Await(t, `"msg":"refused a publish".*"user":"a".*"reason":"this user may not publish`)
}

func TestSystemdHearsOfReadinessReloadsAndStopping(t *testing.T) {
	dir, err := os.MkdirTemp("", "notify") //nolint:usetesting // t.TempDir has too long a name for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(2 * mqtt.Patience))
	hear := func(pattern string) {
		t.Helper()
		state := make([]byte, 1024)
		if n, _, err := socket.ReadFrom(state); err != nil || !regexp.MustCompile(pattern).Match(state[:n]) {
			t.Fatalf("got %q and %v, want %s", state[:n], err, pattern)
		}
	}
	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())
	s := serveFile(t, onFreePort)
	hear("READY=1")
	for yaml, outcome := range map[string]string{onFreePort: reloaded, "faulty": "refused"} {
		s.reload(yaml, outcome)
		hear(`RELOADING=1\nMONOTONIC_USEC=\d+`) // Type=notify-reload needs the time
		hear("READY=1")
	}
	s.Stop()
	hear("STOPPING=1")
}

func TestNoSecretReachesADebugLog(t *testing.T) {
	const wrong = "battery staple"
	yaml := onFreePort + "http: {address: '127.0.0.1:0'}\nlog: {level: debug}\nusers:\n" + userLine("a", "a")
	s := serveFile(t, yaml)
	c := s.waiting("a")
	for _, topic := range []string{"a", "refused", "attesa/wait"} {
		c.PublishMessage(mqtt.Message{Topic: topic, Payload: wrong, QoS: 1})
	}
	c.Send(mqtt.Options{Version: 5, Username: "a", Password: servedPassword}.Packet()) // a second CONNECT
	c.ExpectClosed()

	web := s.Log.Await(t, `url=(http://\S+)`)[1]
	secrets := []string{servedPassword, wrong, servedHash[7:]}
	for _, login := range [][2]string{{"a", servedPassword}, {"a", wrong}, {servedPassword, "a"}} {
		for _, version := range []byte{4, 5, 9} {
			_, _ = mqtt.TryDial(t, s.Address, mqtt.Options{Version: version, Username: login[0], Password: login[1]})
		}
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, web+"/metrics", nil)
		request.SetBasicAuth(login[0], login[1])
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		secrets = append(secrets, strings.TrimPrefix(request.Header.Get("Authorization"), "Basic "))
	}
	s.reload(strings.Replace(yaml, servedHash, wrong, 1), "refused.*password_hash")
	s.reload(strings.Replace(yaml, "password_hash", "password", 1), "refused")
	s.reload(strings.Replace(yaml, `"$`, `$`, 1)+`"`, "refused")
	s.Stop()

	s.Log.Await(t, "refused a login")
	for _, secret := range secrets {
		for _, spelling := range []string{
			secret, hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret)),
			strings.Trim(fmt.Sprintf("%d", []byte(secret)), "[]"),
		} {
			if strings.Contains(s.Log.String(), spelling) {
				t.Errorf("the log has %q", spelling)
			}
		}
	}
}
