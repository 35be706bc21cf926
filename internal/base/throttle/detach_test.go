package throttle

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func TestALogThatNobodyReadsHoldsNobodyUpAndCountsWhatItLost(t *testing.T) {
	r, w := io.Pipe()
	log, drain := Detach(slog.New(slog.NewTextHandler(w, nil)))
	for i := range maxBacklog + 7 {
		log.Info("line", "n", i)
	}
	lines := bufio.NewScanner(r)
	expect := func(end string) {
		t.Helper()
		lines.Scan()
		if !strings.HasSuffix(lines.Text(), end) {
			t.Fatalf("got %s, want it to end in %s", lines.Text(), end)
		}
	}
	for i := range maxBacklog {
		expect(fmt.Sprint("n=", i))
	}
	log.Info("last")
	expect("msg=last lost=7")
	drain()
}
