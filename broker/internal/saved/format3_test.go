package saved

import (
	"os"
	"slices"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/store"
)

func TestABridgeOfFormat3StillKnowsItsFarSession(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../../internal/test/survival/testdata/format3")); err != nil {
		t.Fatal(err)
	}
	s, contents, err := store.Open(dir, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	sessions, err := Load(contents.Records)
	i := slices.IndexFunc(sessions, func(s *Session) bool { return s.Head != nil && s.Head.Far != nil })
	if err != nil || i < 0 {
		t.Fatalf("no session has a far one: %v", err)
	}
	const oneMessage = 2 + 8
	far := sessions[i].Head.Far
	if far.URL == "" || far.ClientID != "broken" || !far.MQTT5 || !far.Labelled || len(far.Filters) != 1 ||
		len(far.Markers) != 2 || len(far.InDoubt) != oneMessage {
		t.Errorf("got %+v", far)
	}
}
