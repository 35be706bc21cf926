package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
)

func TestNoFlagOfAnyCommandReplacesItself(t *testing.T) {
	tried := 0
	for _, cmd := range newRootCommand().Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if _, isList := flag.Value.(pflag.SliceValue); isList {
				return
			}
			first, second := "--"+flag.Name+"=1", "--"+flag.Name+"=2"
			if flag.Value.Type() == "bool" {
				second = "--" + flag.Name + "=false"
			}
			t.Setenv("ATTESA_BROKER", "unset://")
			t.Setenv("ATTESA_CONFIG", "absent.yaml")
			var stderr strings.Builder
			args := []string{cmd.Name(), first, second}
			if cmd.ValidateArgs(nil) != nil {
				args = append(args, filepath.Join(t.TempDir(), "absent"))
			}
			status := run(t.Context(), args, strings.NewReader(""), io.Discard, &stderr)
			if status != exit.Usage || !strings.Contains(stderr.String(), "--"+flag.Name+" takes one value") {
				t.Errorf("%s %s %s: status %d, said %q", cmd.Name(), first, second, status, &stderr)
			}
			tried++
		})
	}
	if tried < 100 {
		t.Errorf("tried only %d flags", tried)
	}
}
