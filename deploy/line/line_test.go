//go:build unix

package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func TestTheExampleAndItsScriptTakeOrdersThroughThePressOneAtATime(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	binary, said := testbed.Binary(t), &testbed.Log{}
	log.SetOutput(said)
	log.SetFlags(0)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- run(ctx, true) }()
	defer func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}()
	address := said.Await(t, `try: ATTESA_BROKER=(\S+)`)[1]

	atPress := regexp.MustCompile(`order (\d+)(?: has the press|: \w+ is confirmed)`).FindAllStringSubmatch(
		said.String(), -1)
	for i, line := range atPress {
		if line[1] != atPress[i/4*4][1] {
			t.Errorf("two orders were in the press at once:\n%s", said)
		}
	}
	if len(atPress) != 3*4 || strings.Count(said.String(), "is done") != 3 ||
		!strings.Contains(said.String(), "no answer") {
		t.Errorf("want three orders, one with a retry:\n%s", said)
	}

	page, err := http.Get(said.Await(t, `http://\S+`)[0])
	if err != nil || page.Body.Close() != nil || page.StatusCode != http.StatusOK {
		t.Errorf("the console: %v, %v", page, err)
	}

	script := exec.Command("sh", "order.sh", "44")
	script.Env = append(os.Environ(), "ATTESA_BROKER="+address, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	if out, err := script.CombinedOutput(); err != nil ||
		!strings.Contains(string(out), "seal is confirmed\norder 44 is done") {
		t.Errorf("order.sh: %v\n%s", err, out)
	}
}
