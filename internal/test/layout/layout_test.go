// Package layout has no code. Its tests hold the module to its shape.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/attesa-mqtt/attesa/"

// layers go from the bottom up. A package may import only from layers below its own.
var layers = [][]string{
	{"internal/base/duration", "internal/base/spelling", "internal/base/textfile"},
	{"waiter/class", "internal/base/dense", "internal/base/headroom", "internal/base/jsontext", "internal/limits", "internal/base/parallel", "internal/base/throttle"},
	{"waiter/class/index", "internal/where"},
	{"internal/wire"},
	{"waiter/internal/match"},
	{"internal/access", "internal/stats", "internal/store", "waiter/internal/table", "waiter/client"},
	{"internal/link", "config/mosquitto", "internal/mqttconn"},
	{"waiter"},
	{"config"},
	{"internal/service", "broker/internal/codec", "broker/internal/transport", "broker/internal/bridge", "broker/internal/route"},
	{"broker/internal/saved"},
	{"broker/internal/outbox"},
	{"broker/internal/session"},
	{"broker", "broker/upstream", "broker/mochihook", "internal/web"},
	{"cmd/internal/repeats"},
	{"cmd/attesa", "cmd/attesa-bench"},
}

// libraries lists the only packages that may import each of these.
var libraries = map[string][]string{
	"github.com/mochi-mqtt/":              {"broker", "broker/internal/codec", "broker/internal/outbox", "broker/internal/session", "broker/mochihook"},
	"github.com/eclipse/paho.mqtt.golang": {"broker/upstream", "broker/internal/bridge", "internal/mqttconn", "waiter/client"},
	"gopkg.in/yaml":                       {"config"},
	"go.etcd.io/bbolt":                    {"internal/store"},
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
}

// imports returns what each package that the commands are made of imports.
func imports(t *testing.T) map[string][]string {
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"cmd/...", module+"broker/mochihook").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		if rest, ours := strings.CutPrefix(line, module); ours {
			fields := strings.Fields(rest)
			all[fields[0]] = fields[1:]
		}
	}
	if len(all["broker"]) == 0 {
		t.Fatalf("go list did not find the broker in:\n%s", out)
	}
	return all
}

func TestImportsPointOneWay(t *testing.T) {
	for pkg, imported := range imports(t) {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, path := range imported {
			if other, ours := strings.CutPrefix(path, module); ours && layerOf(other) >= layerOf(pkg) {
				t.Errorf("%s imports %s", pkg, other)
			}
			for library, users := range libraries {
				if strings.HasPrefix(path, library) && !slices.Contains(users, pkg) {
					t.Errorf("%s imports %s, which is for %v only", pkg, path, users)
				}
			}
		}
	}
}

// strangers lists what a part of the broker must not know, beyond what its layer rules out.
var strangers = map[string][]string{
	"broker/internal/transport": {module, "github.com/mochi-mqtt/"},
	"broker/internal/codec":     {module + "broker/", "net", "os"},
	"broker/internal/route":     {module + "broker/", module + "internal/store", "net", "os"},
	"broker/internal/outbox":    {module + "broker/internal/transport", module + "config", "net", "os"},
	"broker/internal/session":   {module + "broker/internal/transport", module + "config", "crypto/tls", "os"},
}

func TestEachRoomKeepsToItsJob(t *testing.T) {
	all := imports(t)
	for part, unknown := range strangers {
		for _, path := range all[part] {
			if slices.ContainsFunc(unknown, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
				t.Errorf("%s imports %s", part, path)
			}
		}
	}
}

func TestOnlyTheHookUsesMochisServer(t *testing.T) {
	for pkg, imported := range imports(t) {
		if slices.Contains(imported, "github.com/mochi-mqtt/server/v2") && pkg != "broker/mochihook" {
			t.Errorf("%s imports mochi's server", pkg)
		}
	}
}

func TestTheTableDoesNoIO(t *testing.T) {
	for _, path := range imports(t)["waiter/internal/table"] {
		if root, _, _ := strings.Cut(path, "/"); slices.Contains([]string{"io", "log", "net", "os", "sync"}, root) {
			t.Errorf("the table imports %s", path)
		}
	}
}
