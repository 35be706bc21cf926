package survival

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// testdata/released is what the release of commit 92d7528 left when it was killed.
// Every later version must open it, so never write it again. It has format 2, and:
//
//   - the durable wait "stopped", for plugs/+/power from over 100 watts to under 5,
//     which remembers 100 plugs and so has its memory in pieces;
//   - what "attesa wait order/packed --follow --session labels" had yet to print.
const releasedFixture = "testdata/released"

func copyOf(t testing.TB, fixture string) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixture)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAReleasedWaitStillRemembersItsClasses(t *testing.T) {
	t.Parallel()
	for _, plug := range []string{"00", "40", "70", "99"} { // one from each part of its memory
		b := startOn(t, copyOf(t, releasedFixture), "")
		c := b.Dial(mqtt.Options{})
		c.Subscribe("attesa/reply/gw", 1)
		c.Publish("plugs/washing-machine-100/power", `{"watts":1}`) // it never saw this one running
		c.Publish("plugs/washing-machine-"+plug+"/power", `{"watts":2}`)
		want := fmt.Sprintf(`{"id":"stopped","status":"matched","value":["{\"watts\":2}"],`+
			`"message_class":["plugs.washing-machine-%s.power"],`+
			`"topic":"plugs/washing-machine-%[1]s/power","gap":true}`, plug)
		if got := c.Next().Payload; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		b.Stop()
	}
}

// connectToReleased starts a service on a copy of the fixture, whose session has not expired.
func connectToReleased(t *testing.T) *client.Client {
	t.Helper()
	b := startOn(t, copyOf(t, releasedFixture), "limits: {session_expiry: 33000d}")
	c, err := client.Connect(t.Context(), client.Options{Broker: "tcp://" + b.Address})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAReleasedSessionStillDeliversItsQueuedMatches(t *testing.T) {
	t.Parallel()
	c := connectToReleased(t)
	defer c.Close()
	s, err := c.OpenSessionJSON(t.Context(), "labels", []byte(`{"message_class":"order/packed"}`))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, want := range []string{"order 2", "order 3", "order 4"} {
		match, err := s.Next(t.Context())
		if err != nil || !slices.Equal(match.Value, []string{want}) {
			t.Fatalf("got %+v and %v, want %q", match, err, want)
		}
		if err := s.Ack(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAWorkerTriesAReleasedSessionsMatchAgainWhenItFails(t *testing.T) {
	t.Parallel()
	c := connectToReleased(t)
	defer c.Close()
	queue := client.Queue{Name: "labels", Worker: "labels", Attempts: 2}
	w, err := c.OpenQueueJSON(t.Context(), queue, []byte(`{"message_class":"order/packed"}`))
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for _, want := range []string{"[order 2] 1", "[order 2] 2", "[order 3] 1"} {
		job, err := w.Next(t.Context())
		if err != nil || fmt.Sprint(job.Value, job.Attempt) != want {
			t.Fatalf("got %+v and %v, want %q", job, err, want)
		}
		if err := job.Fail(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}
