//go:build unix

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

var (
	headingOrExample = regexp.MustCompile("(?ms)^#+ ([^\n]+)$|^```(\\w+)\n(.*?)^```$")
	notInAName       = regexp.MustCompile(`\W+`)
)

// TestPages runs the examples of the manual as they stand there. Its scripts
// have these commands too:
//
//	examples PAGE         write each as a file named for its heading, number and language,
//	                      such as quick-start-2.sh; the page's scripts must mention them all
//	replace FILE OLD NEW  as for a time that a test cannot wait for
//	build FILE PROGRAM    compile a Go example
//	unit FILE NAME        write unit.sh, which runs a template's ExecStart for instance NAME
//	flow-request FILE     check a Node-RED flow's wiring, and write its request as flow.json
//	needs-paho            skip without Python's paho-mqtt, and set $PYTHON
//	needs-mqttjs          skip without MQTT.js
func TestPages(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	r := repository(root)
	commands := scriptCommands()
	for name, run := range map[string]func(*testscript.TestScript, []string){
		"examples": r.examples, "build": r.build, "unit": r.unit, "flow-request": r.flowRequest,
		"replace": replace, "needs-paho": needsPaho, "needs-mqttjs": needsMQTTJS,
	} {
		commands[name] = func(ts *testscript.TestScript, _ bool, args []string) { run(ts, args) }
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/pages", Setup: setScene, Cmds: commands})
}

// A repository is the path of the module's root.
type repository string

func (r repository) read(ts *testscript.TestScript, path string) string {
	return ts.ReadFile(filepath.Join(string(r), path))
}

func write(ts *testscript.TestScript, name, content string) {
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(content), 0o600))
}

func (r repository) examples(ts *testscript.TestScript, args []string) {
	paths, err := filepath.Glob(filepath.Join(string(r), "cmd/attesa/testdata/pages/*.txtar"))
	ts.Check(err)
	scripts := ""
	for _, path := range paths {
		if script := ts.ReadFile(path); strings.Contains(script, "examples "+args[0]) {
			scripts += script
		}
	}
	for name, code := range examplesOf(r.read(ts, args[0])) {
		if !strings.Contains(scripts, name) {
			ts.Fatalf("the example %s is not run", name)
		}
		write(ts, name, code)
	}
}

func (r repository) build(ts *testscript.TestScript, args []string) {
	build := exec.Command("go", "build", "-o", ts.MkAbs(args[1]), ts.MkAbs(args[0]))
	build.Dir, build.Stderr = string(r), ts.Stderr()
	ts.Check(build.Run())
}

// unit moves the unit's /etc into the script's directory, and undoes systemd's escapes.
func (r repository) unit(ts *testscript.TestScript, args []string) {
	here := strings.NewReplacer("/usr/bin/attesa", testbed.Binary(testOf(ts)), "/etc/", ts.MkAbs("etc")+"/")
	unit := here.Replace(r.read(ts, args[0]))
	write(ts, filepath.Base(args[0]), unit)
	line := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(strings.ReplaceAll(unit, "\\\n", " "))[1]
	write(ts, "unit.sh", "exec "+strings.NewReplacer("$$", "$", "%%", "%", "%i", args[1], `\\`, `\`).Replace(line))
}

func (r repository) flowRequest(ts *testscript.TestScript, args []string) {
	flow := jsonpath.Parse(r.read(ts, args[0]))
	for _, outputs := range flow.Get("#.wires").Array() {
		for _, output := range outputs.Array() {
			for _, id := range output.Array() {
				if !flow.Get(`#(id==` + id.Raw + `)`).Exists() {
					ts.Fatalf("a wire leads to %s, which is no node", id)
				}
			}
		}
	}
	request := flow.Get(`#(name=="the request").rules.0.to`).Str
	if topic := flow.Get(`#(name=="replies").topic`).Str; topic == "" ||
		topic != jsonpath.Get(request, "reply_to").Str {
		ts.Fatalf("the flow listens on %q, and asks %s", topic, request)
	}
	write(ts, "flow.json", request)
}

func replace(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s has no %q", args[0], args[1])
	}
	write(ts, args[0], strings.ReplaceAll(text, args[1], args[2]))
}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(sceneKey{}).(*scene).t }

func needsPaho(ts *testscript.TestScript, _ []string) {
	for _, python := range []string{cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), "python3"} {
		if exec.Command(python, "-c", "import paho.mqtt").Run() == nil {
			ts.Setenv("PYTHON", python)
			return
		}
	}
	testbed.Missing(testOf(ts), "Python's paho-mqtt")
}

func needsMQTTJS(ts *testscript.TestScript, _ []string) {
	ts.Setenv("NODE_PATH", cmp.Or(os.Getenv("NODE_PATH"), "/usr/share/nodejs")) // where Debian's node-mqtt is
	if ts.Exec("node", "-e", `require.resolve("mqtt")`) != nil {
		testbed.Missing(testOf(ts), "Node.js with MQTT.js")
	}
}

func TestEveryFlagIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/command-line.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newRootCommand().Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !regexp.MustCompile(`--` + flag.Name + `[^\w-]`).Match(page) {
				t.Errorf("%s --%s is missing", cmd.Name(), flag.Name)
			}
		})
	}
}

// examplesOf returns a page's fenced blocks that name their language.
func examplesOf(page string) map[string]string {
	examples, heading, n := map[string]string{}, "", 0
	for _, match := range headingOrExample.FindAllStringSubmatch(page, -1) {
		if match[1] != "" {
			heading, n = notInAName.ReplaceAllString(strings.ToLower(match[1]), "-"), 0
			continue
		}
		n++
		examples[fmt.Sprintf("%s-%d.%s", heading, n, match[2])] = match[3]
	}
	return examples
}
