package web_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

var (
	shellExample = regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`].*\n)*)")
	yamlExample  = regexp.MustCompile("(?s)```yaml\n(.*?)```")
)

// The examples run in their order. A wait goes on beside those that follow it.
func TestTheManualsExamplesPrintWhatItSays(t *testing.T) {
	testbed.Program(t, "curl")
	page, err := os.ReadFile("../../docs/http.md")
	must(t, err)
	yaml := strings.NewReplacer(":8080", ":0", "HASH",
		testbed.Hash("secret")).Replace(string(yamlExample.FindSubmatch(page)[1]))
	open, withUsers := start(t, ""), start(t, yaml)
	examples := shellExample.FindAllStringSubmatch(string(page), -1)
	if len(examples) != strings.Count(string(page), "$ curl") {
		t.Fatalf("found only %d examples", len(examples))
	}

	printed := make([]atomic.Pointer[[]byte], len(examples))
	for i, example := range examples {
		s := open
		if strings.Contains(example[1], "--user") {
			s = withUsers
		}
		cmd := exec.CommandContext(t.Context(),
			"sh", "-c", "exec "+strings.Replace(example[1], "127.0.0.1:8080", s.Addr().String(), 1))
		cmd.Env = []string{"PATH=" + os.Getenv("PATH")} // without any proxy
		pending, timesOut := s.waiter.Size().Pending, strings.Contains(example[2], `"timeout"`)
		go func() {
			out, _ := cmd.Output() // a failure shows in what it printed
			printed[i].Store(&out)
		}()
		testbed.Eventually(t, example[1]+" waits or ends", func() bool {
			return printed[i].Load() != nil || !timesOut && s.waiter.Size().Pending > pending
		})
	}
	for i, example := range examples {
		testbed.Eventually(t, example[1]+" ends", func() bool { return printed[i].Load() != nil })
		if got := string(*printed[i].Load()); got != example[2] {
			t.Errorf("%s\nprints %s   not %s", example[1], got, example[2])
		}
	}
}
