package survival

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

const firstSegment, firstOutline = "attesa.segment.00000001", "attesa.outline.00000001"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func segmentIn(t testing.TB, dir string) string {
	content, err := os.ReadFile(filepath.Join(dir, firstSegment))
	must(t, err)
	return string(content)
}

// spoil changes a byte of the first record that has this text.
func spoil(t testing.TB, dir, text string) {
	content := segmentIn(t, dir)
	if !strings.Contains(content, text) {
		t.Fatalf("the log has no %q", text)
	}
	content = strings.Replace(content, text, "\xff"+text[1:], 1)
	must(t, os.WriteFile(filepath.Join(dir, firstSegment), []byte(content), 0o600))
}

func TestWhereverTheLogEndsAQoS2MessageHasMetItsWaitsOnlyIfItsIDIsKnown(t *testing.T) {
	t.Parallel()
	d := disk.New(t)
	b := startOn(t, d.Dir, "")
	meter, script := b.Dial(lasting("meter")), b.Dial(lasting("script"))
	script.Subscribe("attesa/reply/gw", 1)
	script.Publish("attesa/wait", `{"message_class":"job/1","reply_to":"attesa/reply/gw"}`)
	script.Publish("attesa/wait", `{"id":"1","message_class":"job/1","durable":true,"reply_to":"attesa/reply/away"}`)
	script.Disconnect()
	before := len(segmentIn(t, d.Dir))
	meter.Send(mqtt.Message{Topic: "job/1", Payload: "done", QoS: 2, ID: 7}.Packet(5))
	meter.Await(mqtt.Pubrec)
	whole := d.Copy(t)
	must(t, os.Remove(filepath.Join(whole, firstOutline)))

	seen := map[string]bool{}
	for size := len(segmentIn(t, whole)); size >= before; size -= 20 { // less than any record
		dir := disk.Under(t, copyOf(t, whole)).Dir
		must(t, os.Truncate(filepath.Join(dir, firstSegment), int64(size)))
		s, contents, err := store.Open(dir, store.Options{})
		must(t, err)
		known := false
		for key := range contents.Records {
			known = known || key[0] == 'i'
		}
		seen[fmt.Sprint("id:", known, " outcome:", contents.Waits[0].Outcome != nil,
			" reply:", len(contents.Queues) > 0)] = true
		must(t, s.Close())
	}
	if len(seen) != 2 || !seen["id:true outcome:true reply:true"] || !seen["id:false outcome:false reply:false"] {
		t.Errorf("a crash can leave each of %v", seen)
	}
}

func TestAWaitWhoseOnlyRecordIsDamagedDoesNotSendItsCommandAgain(t *testing.T) {
	t.Parallel()
	const grants = `publish: ["*"], receive: ["*"]`
	listed := fmt.Sprintf("users: [{name: gw, password_hash: %q, %s}]", testbed.Hash("secret"), grants)
	anonymous := "listeners: [{address: '127.0.0.1:0', anonymous_user: guest}]\nusers: [{name: guest, " + grants + "}]"
	request := `{"id":"fill","message_class":"stat","durable":true,"ack":true,"reply_to":"attesa/reply/gw",` +
		`"where":{"text":"` + bulky("full") + `"},"publish":{"topic":"cmnd/valve","payload":"open"}}`
	for name, users := range map[string]string{"open": "", "listed": listed, "anonymous": anonymous} {
		t.Run(name, func(t *testing.T) {
			dir := disk.New(t).Dir
			ask := func() (*testbed.Broker, *mqtt.Client) {
				b := startOn(t, dir, "on_damaged_data: set_aside\n"+users)
				var login mqtt.Options
				if name == "listed" {
					login = mqtt.Options{Username: "gw", Password: "secret"}
				}
				c := b.Dial(login)
				c.Subscribe("attesa/reply/gw", 1)
				c.Subscribe("cmnd/#", 1)
				c.Publish("attesa/list", `{"reply_to":"attesa/reply/gw"}`)
				c.Expect("done")
				c.Publish("attesa/wait", request)
				return b, c
			}
			b, _ := ask()
			b.Stop()
			spoil(t, dir, `"request":`)
			for life := range 2 {
				b, c := ask()
				c.Expect("interrupted")
				c.ExpectNothing()
				if life == 1 {
					c.Publish("attesa/cancel", `{"id":"fill","reply_to":"attesa/reply/gw"}`)
					c.Publish("attesa/wait", request)
					if got := c.Next().Payload + c.Next().Payload; !strings.Contains(got, "open") {
						t.Errorf("after a cancel it got %s", got)
					}
				}
				b.Stop()
			}
		})
	}
}
