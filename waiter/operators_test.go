package waiter_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/store"
)

func TestAnExpressionAsAPathIsRefusedWithOurSpelling(t *testing.T) {
	inBothModes(t, func(t *testing.T, s station) {
		for fields, hint := range map[string]string{
			`"where":{"status&32":{"ne":0}}`:          `{"status":{"bits_set":"32"}}`,
			`"where":{"n":1},"from":{"s & 0x4":0}`:    `{"s":{"bits_set":"0x4"}}`,
			`"where":{"$[?(@.id=='t')].v":{"gt":80}}`: `"values.*.id":"temp"`,
			`"select":["values[?(@.id=='t')].v"]`:     `"values.*.id":"temp"`,
		} {
			s.ask(`"message_class":"press",` + fields)
			if r := s.ExpectRejected("bad_request"); !strings.Contains(r.Error.Message, hint) {
				t.Errorf("%s: %s", fields, r.Error.Message)
			}
		}
	})
}

func TestFromIsNotPassedByAValueInDoubt(t *testing.T) {
	inBothModes(t, func(_ *testing.T, s station) {
		s.arm(`"message_class":"washer","from":{".":{"ne":"0"}},"where":{".":"0"}`)
		for _, payload := range []string{"0.0", "", "0 W", `"0"`, "0", "120", "0.00"} {
			s.Publish("washer", payload)
		}
		s.Expect("matched", "0.00")
	})
}

func TestLacksAndBitTestsOutlastARestart(t *testing.T) {
	const request = `"id":"w","durable":true,"ack":true,"message_class":"drive",` +
		`"where":{"faults":{"lacks":"hot"},"status":{"bits_set":"0x20","bits_clear":1}}`
	dir := t.TempDir()
	b := startOn(t, dir, "")
	s := newStation(t, b.Address, "gw")
	s.ask(request)
	s.expectResumed(t, false)
	b.Stop()

	s = newStation(t, startOn(t, dir, "").Address, "gw")
	s.ask(request)
	s.expectResumed(t, true)
	s.Publish("drive", `{"faults":["hot"],"status":32}`)
	s.Publish("drive", `{"faults":[],"status":33}`)
	s.Publish("drive", `{"faults":[],"status":2}`)
	s.Publish("drive", `{"faults":[],"status":34}`)
	s.Expect("matched", `{"faults":[],"status":34}`)
}

func TestAStoredWaitOpensThoughItsPathWouldBeRefusedNow(t *testing.T) {
	dir := t.TempDir()
	b := startOn(t, dir, "")
	s := newStation(t, b.Address, "gw")
	s.ask(durably("drive") + `,"where":{"status+32":1}`)
	s.Expect("armed")
	b.Stop()

	stored, contents, err := store.Open(dir, store.Options{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	wait := *contents.Waits[0]
	wait.Request = bytes.Replace(wait.Request, []byte("status+32"), []byte("status&32"), 1)
	var batch store.Batch
	batch.SaveWait(&wait)
	stored.Apply(&batch)
	if err := stored.Close(); err != nil {
		t.Fatal(err)
	}

	s = newStation(t, startOn(t, dir, "").Address, "gw")
	s.Publish("drive", `{"status&32":1}`)
	s.Expect("matched", `{"status&32":1}`)
}
