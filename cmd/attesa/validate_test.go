package main

import (
	"os"
	"strings"
	"testing"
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
		{"bad.yaml", exitUsage, "", "attesa: the configuration has 2 faults:\n" +
			"bad.yaml:1: log.levl: unknown key; did you mean level?\nbad.yaml:2: allow_anonymous: expected true or false\n"},
		{"none.yaml", exitUsage, "", "attesa: none.yaml: no such file or directory\n"},
		{"", exitUsage, "", "attesa: the file's name is empty; name one, as in: attesa validate attesa.yaml\n"},
	} {
		var stdout, stderr strings.Builder
		status := run(t.Context(), []string{"validate", c.file}, nil, &stdout, &stderr)
		if status != c.status || stdout.String() != c.stdout || stderr.String() != c.stderr {
			t.Errorf("%s: status %d, printed %q, said %q", c.file, status, &stdout, &stderr)
		}
	}
}
