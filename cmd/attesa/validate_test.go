package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
)

func writeConfiguration(t *testing.T, path, yaml string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestValidateListsEveryFaultOrSaysValid(t *testing.T) {
	t.Chdir(t.TempDir())
	writeConfiguration(t, "good.yaml", "log: {level: warn}")
	writeConfiguration(t, "bad.yaml", "log: {levl: warn}\nallow_anonymous: 2")
	for _, c := range []struct {
		file           string
		status         int
		stdout, stderr string
	}{
		{"good.yaml", 0, "good.yaml is valid\n", ""},
		{"bad.yaml", exit.Usage, "", "attesa: the configuration has 2 faults:\n" +
			"bad.yaml:1: log.levl: unknown key; did you mean level?\n" +
			"bad.yaml:2: allow_anonymous: expected true or false\n"},
		{"none.yaml", exit.Usage, "", "attesa: none.yaml: no such file or directory\n"},
		{"", exit.Usage, "", "attesa: the file's name is empty; name one, as in: attesa validate attesa.yaml\n"},
	} {
		var stdout, stderr strings.Builder
		status := run(t.Context(), []string{"validate", c.file}, nil, &stdout, &stderr)
		if status != c.status || stdout.String() != c.stdout || stderr.String() != c.stderr {
			t.Errorf("%s: status %d, printed %q, said %q", c.file, status, &stdout, &stderr)
		}
	}
}

func TestValidateWarnsAndPrintsTheLimitsThatTheManualShows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.yaml")
	writeConfiguration(t, path, "limits: {memory: 128MiB}\nbridges: [{name: a, url: tcp://a, send: [tele/*/LWT]}]")
	var stdout, stderr strings.Builder
	status := run(t.Context(), []string{"validate", path}, nil, &stdout, &stderr)
	page, err := os.ReadFile("../../docs/limits.md")
	fitted, valid := strings.CutPrefix(stdout.String(), path+" is valid\n")
	if err != nil || status != 0 || !valid || !strings.Contains(string(page), "```text\n"+fitted+"```") {
		t.Errorf("%v, status %d, printed %s", err, status, &stdout)
	}
	if !strings.HasPrefix(stderr.String(), "attesa: warning: "+path+":2: bridges[0].send[0]: ") {
		t.Errorf("said %q", &stderr)
	}
}
