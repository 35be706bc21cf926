// Package layout has no code. Its tests hold the module to its shape.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/attesa-mqtt/attesa/"

// layers go from the bottom up. A package belongs to the longest entry that is its
// path or a folder above it, and may import only from that entry and from lower layers.
var layers = [][]string{
	{"internal/base"},
	{"waiter/class", "internal/limits"},
	{"internal/where", "internal/search"},
	{"internal/wire"},
	{"internal/access", "internal/stats", "internal/store", "internal/mqttconn"},
	{"internal/link"},
	{"waiter/internal/reason"},
	{"waiter/internal/match", "waiter/client"},
	{"waiter/internal/table", "waiter/internal/hold"},
	{"waiter/internal/topics"},
	{"waiter/internal/inspect"},
	{"waiter"},
	{"config"},
	{"internal/service"},
	{"internal/web", "broker/internal/codec", "broker/internal/transport", "broker/internal/route"},
	{"broker/internal/saved"},
	{"broker/internal/outbox", "broker/internal/bridge"},
	{"broker/internal/session"},
	{"broker", "broker/mosquittodb", "broker/upstream", "broker/mochihook"},
	{"cmd/internal/repeats"},
	{"cmd/attesa/internal/exit", "cmd/attesa/internal/child"},
	{"cmd/attesa/internal/terminal"},
	{"cmd/attesa/internal/input"},
	{"cmd/attesa/internal/notation", "cmd/attesa/internal/connect"},
	{"cmd/attesa/internal/serving", "cmd/attesa/internal/waiting", "cmd/attesa/internal/operating"},
	{"cmd/attesa", "cmd/attesa-bench"},
}

// libraries lists the only packages that may import each of these.
var libraries = map[string][]string{
	"github.com/mochi-mqtt/": {
		"broker", "broker/internal/codec", "broker/internal/outbox", "broker/internal/session", "broker/mochihook",
	},
	"github.com/eclipse/paho.golang":      {"internal/mqttconn"},
	"github.com/eclipse/paho.mqtt.golang": {"internal/mqttconn"},
	"gopkg.in/yaml":                       {"config"},
	"go.etcd.io/bbolt":                    {"internal/store/format1"},
}

// placeOf returns the entry that pkg belongs to, and its layer.
func placeOf(pkg string) (entry string, layer int) {
	for i, entries := range layers {
		for _, e := range entries {
			if (pkg == e || strings.HasPrefix(pkg, e+"/")) && len(e) > len(entry) {
				entry, layer = e, i
			}
		}
	}
	return entry, layer
}

func mayImport(pkg, other string) bool {
	entry, layer := placeOf(pkg)
	otherEntry, otherLayer := placeOf(other)
	return entry == otherEntry || otherLayer < layer
}

// imports returns what each package that the commands are made of imports.
func imports(t *testing.T) map[string][]string {
	const format = `{{.ImportPath}} {{join .Imports " "}}`
	out, err := exec.Command("go", "list", "-deps", "-f", format, module+"cmd/...", module+"broker/mochihook").Output()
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
		if entry, _ := placeOf(pkg); entry == "" {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, path := range imported {
			if other, ours := strings.CutPrefix(path, module); ours && !mayImport(pkg, other) {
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
			if strings.HasPrefix(path, module+"internal/base/") { // those know nothing of Attesa
				continue
			}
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

func TestTheBrokersRoomsKnowTheWaiterOnlyThroughLink(t *testing.T) {
	for pkg, imported := range imports(t) {
		if strings.HasPrefix(pkg, "broker/internal/") && slices.Contains(imported, module+"waiter") {
			t.Errorf("%s imports the waiter", pkg)
		}
	}
}
