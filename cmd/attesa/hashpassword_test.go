package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// bcryptLimit is the longest password that bcrypt reads, in bytes.
const bcryptLimit = 72

func TestHashPasswordHashesThePipedLineWithoutItsEnding(t *testing.T) {
	longest := strings.Repeat("a", bcryptLimit)
	for input, password := range map[string]string{
		"\ufeff caffè \r\n":         " caffè ",
		"caffè":                     "caffè",
		"pw\n":                      "pw",
		"pw\r\n\r\n":                "pw",
		"\ufeff" + longest + "\r\n": longest,
	} {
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
		{"", "SECRET" + strings.Repeat("a", bcryptLimit-5), "72 bytes"},
		{"SECRET", "", "seen by others"},
	} {
		var stdout, stderr strings.Builder
		args := strings.Fields("hash-password " + c.args)
		status := run(t.Context(), args, strings.NewReader(c.input), &stdout, &stderr)
		said := stderr.String()
		if status != exit.Usage || stdout.Len() > 0 ||
			!strings.Contains(said, c.cause) || strings.Contains(said, "SECRET") {
			t.Errorf("%+v: status %d, printed %q, said %q", c, status, &stdout, said)
		}
	}
}

func TestHashPasswordCanBeCancelledWhileItReads(t *testing.T) {
	silent, input := io.Pipe()
	defer input.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if status := run(ctx, []string{"hash-password"}, silent, io.Discard, io.Discard); status != exit.Cancelled {
		t.Errorf("status %d", status)
	}
}

func TestAGeneratedPasswordLogsInWithTheHashBelowIt(t *testing.T) {
	var stdout strings.Builder
	status := run(t.Context(), []string{"hash-password", "--generate"}, nil, &stdout, io.Discard)
	lines := strings.Split(stdout.String(), "\n")
	if status != 0 || len(lines) != 3 {
		t.Fatalf("status %d, printed %q", status, lines)
	}
	b := testbed.Start(t, "users:\n- name: plug\n  password_hash: "+lines[1])
	b.Dial(mqtt.Options{Username: "plug", Password: lines[0]})
	if _, err := mqtt.TryDial(t, b.Address, mqtt.Options{Username: "plug", Password: lines[1]}); err == nil {
		t.Error("the hash serves as the password")
	}
}
