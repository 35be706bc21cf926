// Package testbed starts what tests talk to: the embedded broker in the test's
// own process, the real binary, and outside programs. All listen on loopback.
package testbed

import (
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// Hash returns a password's cheapest bcrypt hash.
func Hash(password string) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		panic(err)
	}
	return string(hash)
}

// Eventually waits for a state that no event announces.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for giveUp := time.After(mqtt.Patience); !holds(); {
		select {
		case <-tick.C:
		case <-giveUp:
			t.Fatalf("never saw that %s", what)
		}
	}
}
