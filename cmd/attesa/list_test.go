package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestListAndExplainGoThroughEveryPage(t *testing.T) {
	const waits = 50_000
	b := testbed.Start(t, "")
	shared := b.Waiter().NewSharedClient("")
	for n := range waits {
		request := fmt.Appendf(nil, `{"message_class":"job.%d","reply_to":"attesa/reply/a"}`, n)
		b.Waiter().Handle(shared, link.Request{Op: wire.OpWait, Payload: request})
	}
	output := func(args ...string) string {
		var stdout, stderr strings.Builder
		status := run(t.Context(),
			append(args, "--broker", b.Address, "--connect-timeout", "1m"), nil, &stdout, &stderr)
		if status != 0 {
			t.Fatalf("%v: status %d: %s", args, status, &stderr)
		}
		return stdout.String()
	}
	for args, want := range map[string]int{
		"list": waits + 1, "list --json --limit 2500": 2500, "list --json job.49999": 1,
	} {
		if lines := strings.Count(output(strings.Fields(args)...), "\n"); lines != want {
			t.Errorf("%s printed %d lines, want %d", args, lines, want)
		}
	}
	got := output("explain", "job/49999")
	if !strings.Contains(got, "matched: 1 of 50000\n") || !strings.HasSuffix(got, "and 49979 more\n") {
		t.Errorf("explain printed %s", got)
	}
}
