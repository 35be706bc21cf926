package survival

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// Beside a queue that grows, a retained picture keeps changing, so that the log is compacted.
func TestABackupUnderLoadHasEverythingAcknowledgedBeforeIt(t *testing.T) {
	t.Parallel()
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "attesa.tar.gz")
	server := testbed.Serve(t, testbed.Listen, "--data-dir", dir)
	away, c := leave(t, server.Address, "away", "plant/#", 1), mqtt.Dial(t, server.Address, mqtt.Options{})
	picture, sent := string(make([]byte, 300<<10)), 0
	publish := func() {
		sent++
		c.PublishMessage(mqtt.Message{Topic: "camera", Payload: picture, Retain: true})
		c.Publish("plant/a", reading(sent))
	}
	for round := range max(4, *crashes/5) {
		for range 15 {
			publish()
		}
		before := sent
		backup := testbed.Run(t, exec.Command(testbed.Binary(t), "backup", file, "--data-dir", dir))
		status := make(chan int, 1)
		go func() { status <- backup.Wait() }()
		for len(status) == 0 && sent < before+50 {
			publish()
		}
		if code := <-status; code != 0 {
			t.Fatalf("backup %d exited with %d", round, code)
		}
		archive, err := os.Open(file)
		if err != nil {
			t.Fatal(err)
		}
		b := startOn(t, disk.Under(t, disk.Unpack(t, archive)).Dir, "")
		_ = archive.Close() // it was only read
		reader := b.Dial(away)
		for n := 1; n <= before; n++ {
			if got := reader.Next().Payload; got != reading(n) {
				t.Fatalf("backup %d has %.9q for message %d of %d", round, got, n, before)
			}
		}
		b.Stop()
	}
	if _, err := os.Stat(filepath.Join(dir, "attesa.segment.00000001")); err == nil {
		t.Error("the log was never compacted")
	}
}
