package upstream

import (
	"os"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/store"
)

// testdata/format3 is what a waiter beside Mosquitto left when it was stopped. Every later
// version must open it, so once it is released never write it again.
func TestAWaiterOfFormat3StillKnowsItselfAndItsSession(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format3")); err != nil {
		t.Fatal(err)
	}
	s, contents, err := store.Open(dir, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	stored, err := identities.Load(&contents)
	self := stored[identityKey]
	if err != nil || !strings.HasPrefix(self.ClientID, "attesa-") || self.Store == "" ||
		self.Left.Session == "" || self.Left.HeardAt == 0 || !self.Left.SignedOff {
		t.Errorf("got %+v, %v", self, err)
	}
}
