//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/internal/testbed"
)

var (
	headingOrExample = regexp.MustCompile("(?ms)^#+ ([^\n]+)$|^```(\\w+)\n(.*?)^```$")
	notInAName       = regexp.MustCompile(`\W+`)
)

// TestPages runs the examples of the manual as they stand there. A script gets
// each as a file named for its heading, number and language, such as
// quick-start-2.sh, and must mention them all.
func TestPages(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	commands := scriptCommands()
	commands["examples"] = func(ts *testscript.TestScript, _ bool, args []string) {
		script := ts.ReadFile(filepath.Join(root, "cmd/attesa/testdata/pages", ts.Name()+".txtar"))
		for name, code := range examplesOf(ts.ReadFile(filepath.Join(root, args[0]))) {
			if !strings.Contains(script, name) {
				ts.Fatalf("the example %s is not run", name)
			}
			ts.Check(os.WriteFile(ts.MkAbs(name), []byte(code), 0o600))
		}
	}
	commands["build"] = func(ts *testscript.TestScript, _ bool, args []string) {
		build := exec.Command("go", "build", "-o", ts.MkAbs(args[1]), ts.MkAbs(args[0]))
		build.Dir, build.Stderr = root, ts.Stderr()
		ts.Check(build.Run())
	}
	commands["needs-paho"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		for _, python := range []string{"/usr/bin/python3", "python3"} {
			if exec.Command(python, "-c", "import paho.mqtt").Run() == nil {
				ts.Setenv("PYTHON", python)
				return
			}
		}
		testbed.Missing(ts.Value(sceneKey{}).(*scene).t, "Python's paho-mqtt")
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/pages", Setup: setScene, Cmds: commands})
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
