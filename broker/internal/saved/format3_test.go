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
	if err != nil {
		t.Fatal(err)
	}
	bridge := func(name string) *Session {
		i := slices.IndexFunc(sessions, func(s *Session) bool { return s.Head != nil && s.Head.ClientID == name })
		if i < 0 || sessions[i].Head.Far == nil {
			t.Fatalf("the bridge %s has no far session", name)
		}
		return sessions[i]
	}
	const oneMessage = 2 + 8
	far := bridge("broken").Head.Far
	if far.URL == "" || far.ClientID != "broken" || !far.MQTT5 || !far.Labelled || len(far.Filters) != 1 ||
		len(far.Markers) != 2 || len(far.InDoubt) != oneMessage || !far.Closed {
		t.Errorf("the bridge whose link had broken has %+v", far)
	}
	if live := bridge("live"); live.Head.Far.Closed || len(live.Arrivals[1]) != oneMessage {
		t.Errorf("the bridge that was connected has %+v and the arrivals %v", live.Head.Far, live.Arrivals)
	}
}
