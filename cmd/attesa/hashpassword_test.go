package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

func TestHashPasswordHashesThePipedLineWithoutItsEnding(t *testing.T) {
	longest := strings.Repeat("a", maxPasswordLength)
	for input, password := range map[string]string{"\ufeff caffè \r\n": " caffè ", "caffè": "caffè", "pw\n": "pw", "\ufeff" + longest + "\r\n": longest} {
		var stdout, stderr strings.Builder
		status := run(t.Context(), []string{"hash-password"}, strings.NewReader(input), &stdout, &stderr)
		hash := strings.TrimSuffix(stdout.String(), "\n")
		if err := bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)); status != 0 || err != nil {
			t.Errorf("%q: status %d, %v, %s", input, status, err, &stderr)
		}
	}
}

func TestHashPasswordRefusesWithoutQuotingThePassword(t *testing.T) {
	for _, c := range []struct{ args, input, cause string }{
		{"", "", "empty"},
		{"", "\r\n", "empty"},
		{"", "SECRET\nSECRET\n", "several lines"},
		{"", "SECRET" + strings.Repeat("a", maxPasswordLength-5), "72 bytes"},
		{"SECRET", "", "seen by others"},
	} {
		var stdout, stderr strings.Builder
		status := run(t.Context(), strings.Fields("hash-password "+c.args), strings.NewReader(c.input), &stdout, &stderr)
		if said := stderr.String(); status != exitUsage || stdout.Len() > 0 || !strings.Contains(said, c.cause) || strings.Contains(said, "SECRET") {
			t.Errorf("%+v: status %d, printed %q, said %q", c, status, &stdout, said)
		}
	}
}

func TestHashPasswordCanBeCancelledWhileItReads(t *testing.T) {
	silent, input := io.Pipe()
	defer input.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if status := run(ctx, []string{"hash-password"}, silent, io.Discard, io.Discard); status != exitCancelled {
		t.Errorf("status %d", status)
	}
}
