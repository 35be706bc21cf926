//go:build unix

package main

import (
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func TestAnImportThatWouldGrantMorePrintsNothing(t *testing.T) {
	path := testbed.File(t, "mosquitto.conf", "listener 1883\nallow_anonymous true\nmount_point tenant/\n")
	var stdout, stderr strings.Builder
	status := run(t.Context(), []string{"import", path}, nil, &stdout, &stderr)
	if status != exit.Usage || stdout.Len() > 0 ||
		!strings.HasPrefix(stderr.String(), "attesa: "+path+":3: mount_point: ") {
		t.Errorf("status %d, printed %q, said %q", status, &stdout, &stderr)
	}
}

// An oldSite is a Mosquitto with users, patterns, TLS and a bridge.
type oldSite struct {
	*peers.Mosquitto
	ca     *testbed.Certificate
	secure string // the TLS listener
}

func startOldSite(t *testing.T, cloud string) *oldSite {
	t.Helper()
	ca, passwords := testbed.Authority(t), testbed.File(t, "passwords", "plug7:plug's\noperator:operator's\n")
	if out, err := exec.Command(testbed.Program(t, "mosquitto_passwd"), "-U", passwords).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	m, addresses := peers.StartMosquittoFrom(t, map[string]string{
		"mosquitto.conf": "user root\npersistence true\npersistence_location {dir}/\n" +
			"set_tcp_nodelay true\ninclude_dir {dir}/conf.d\n",
		"conf.d/site.conf": fmt.Sprintf("password_file %s\nacl_file {dir}/acl\n"+
			"listener {port1} 127.0.0.1\nlistener {port2} 127.0.0.1\ncertfile %s\nkeyfile %[2]s\n",
			passwords, ca.Issue("site").File),
		"conf.d/uplink.conf": "connection cloud\naddress " + cloud + "\ntopic tele/# out 1 \"\" milan/\n" +
			"topic cmnd/# in 1 \"\" milan/\n",
		"acl": "pattern write tele/%u/#\npattern read cmnd/%u/#\n\nuser operator\ntopic readwrite #\n",
	})
	return &oldSite{m, ca, addresses[1]}
}

func (s *oldSite) operator(t *testing.T) *mqtt.Client {
	t.Helper()
	return mqtt.Dial(t, s.Address, mqtt.Options{Username: "operator", Password: "operator's"})
}

func (s *oldSite) plug(t *testing.T) *mqtt.Client {
	t.Helper()
	conn, err := tls.Dial("tcp", s.secure, s.ca.Client(nil))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	c, err := mqtt.Over(t, conn, mqtt.Options{Username: "plug7", Password: "plug's"})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// shell runs a script in a process group of its own, which ends with the test.
func shell(t *testing.T, dir, script string) *testbed.Process {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	path := []string{filepath.Dir(testbed.Binary(t)), filepath.Dir(testbed.Program(t, "mosquitto")), os.Getenv("PATH")}
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PATH="+strings.Join(path, ":"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p := testbed.Run(t, cmd)
	t.Cleanup(func() { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) })
	return p
}

// The page's commands run as they stand, but for its paths.
func TestMovingFromMosquittoAsThePageSays(t *testing.T) {
	const retained = 2500 // more than Mosquitto queues for a client by default
	cloud := peers.StartOpenMosquitto(t, "set_tcp_nodelay true")
	site := startOldSite(t, cloud.Address)
	before := site.operator(t)
	for i := range retained {
		topic := fmt.Sprint("state/", i)
		before.PublishMessage(mqtt.Message{Topic: topic, Payload: fmt.Sprint(i), QoS: byte(i % 3), Retain: true})
	}
	before.Sync()
	asleep := mqtt.Options{ClientID: "panel", Username: "operator", Password: "operator's", Persistent: true}
	panel := mqtt.Dial(t, site.Address, asleep)
	panel.Subscribe("alarm", 1)
	panel.Disconnect()
	before.Publish("alarm", "before the switch")

	page, err := os.ReadFile("../../docs/moving-from-mosquitto.md")
	if err != nil {
		t.Fatal(err)
	}
	here := strings.NewReplacer("/etc/mosquitto", site.File(""))
	dir := t.TempDir()
	shellBlock := regexp.MustCompile("(?s)```sh\n(.*?)\n```")
	for _, step := range shellBlock.FindAllStringSubmatch(here.Replace(string(page)), -1) {
		switch script := step[1]; script {
		case "systemctl stop mosquitto":
			site.Stop()
		case "attesa serve --config attesa.yaml":
			shell(t, dir, script).Log.Await(t, "msg=started")
		default:
			shell(t, dir, script+"\necho the step has ended").Log.Await(t, "the step has ended")
		}
	}

	operator := site.operator(t)
	operator.Subscribe("state/#", 1)
	for range retained {
		if m := operator.Next(); !m.Retain || m.Topic != "state/"+m.Payload {
			t.Fatalf("got %+v", m)
		}
	}
	operator.ExpectNothing()
	operator.Publish("alarm", "after the switch")
	panel = mqtt.Dial(t, site.Address, asleep)
	if first, second := panel.Next(),
		panel.Next(); first.Payload+", "+second.Payload != "before the switch, after the switch" {
		t.Errorf("the panel got %+v and %+v", first, second)
	}

	office, plug := mqtt.Dial(t, cloud.Address, mqtt.Options{}), site.plug(t)
	office.Subscribe("milan/tele/#", 1)
	plug.Subscribe("cmnd/#", 1)
	plug.Publish("tele/plug8/POWER", "forged")
	plug.Publish("tele/plug7/POWER", "OFF")
	if m := office.Next(); m.Topic != "milan/tele/plug7/POWER" {
		t.Errorf("the office got %+v", m)
	}
	office.PublishMessage(mqtt.Message{Topic: "milan/cmnd/plug8/POWER", Payload: "ON", QoS: 1})
	office.PublishMessage(mqtt.Message{Topic: "milan/cmnd/plug7/POWER", Payload: "ON", QoS: 1})
	if m := plug.Next(); m.Topic != "cmnd/plug7/POWER" {
		t.Errorf("the plug got %+v", m)
	}
}
