package table

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// TestScripts plays the files in testdata. A line is a command and, after "=>",
// all that it causes, in order. Paragraphs are separate scenarios.
//
//	wait ID FILTER [TIMEOUT]    or with a request's other fields: wait ID {…}
//	publish CLASS[,CLASS…] [PAYLOAD]
//	stored ID CLASS=PAYLOAD…    offers retained messages to one wait
//	as CLIENT [REPLY_TOPIC]     who asks from now on; "guest" is also a user
//	client CLIENT PRESENCE      gone, offline or connected
//	audience TOPIC PRESENCE
//	cancel [ID], pass DURATION, limit NAME N, interrupt
//	sync, crash                 the disk finishes its writes, or loses them
//	upstream, confirm ID        waits need confirming from now on
//	resume, heard               after an interrupt; every message so far has come
//	hide USER TREE              changes the grants
//	replay CLASS PAYLOAD        as a bridge does; "will" is one that a stop caused
//	work ID                     works off one stride of retained messages
//	behind ID                   a follow's reader is
//	ledger                      the client's waits are entered in one from now on
//	why ID [VIEWER]             its reason, as list gives it
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for scenario := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			lines := strings.Split(scenario, "\n")
			t.Run(filepath.Base(file)+"/"+strings.TrimPrefix(lines[0], "# "), func(t *testing.T) { play(t, lines[1:]) })
		}
	}
}

type script struct {
	*harness
	clients         map[string]*Client
	sender, replyTo string
	upstream        bool
}

func play(t *testing.T, lines []string) {
	s := script{harness: newHarness(t), clients: map[string]*Client{}, sender: "me", replyTo: "me"}
	for _, line := range lines {
		command, want, _ := strings.Cut(line, "=>")
		var got []string
		if words := strings.Fields(command + " me"); words[0] == "why" {
			standing := s.Standing(s.now, s.Find(wire.Key{ReplyTo: s.replyTo, ID: words[1]}))
			got = append(got,
				standing.Reason(match.Viewer{Grants: s.hidden[words[2]], Read: (*match.Sample).Read}).String())
		} else if err := s.run(strings.Fields(command)); err != nil {
			got = append(got, string(err.Code))
		}
		for _, e := range s.take() {
			got = append(got, describe(e))
		}
		if got := strings.Join(got, "; "); got != strings.TrimSpace(want) {
			t.Fatalf("%s\ngot: %s", line, cmp.Or(got, "nothing"))
		}
	}
	s.requireNothingLeft(slices.Collect(maps.Values(s.clients))...)
}

func (s *script) client(name string) *Client {
	if s.clients[name] == nil {
		s.clients[name] = s.NewClient(map[string]string{"guest": "guest"}[name], "")
	}
	return s.clients[name]
}

func (s *script) run(words []string) *wire.Error {
	presence := map[string]link.Presence{"gone": link.Gone, "offline": link.Offline, "connected": link.Connected}
	words = append(words, "", "", "") // for what is optional
	key := wire.Key{ReplyTo: s.replyTo, ID: words[1]}
	switch words[0] {
	case "wait":
		return s.wait(words[1], words[2], words[3])
	case "publish":
		s.publish(s.now, message(s.t, words[1], words[2]))
	case "stored":
		var stored []wire.Message
		for _, word := range words[2:] {
			if name, payload, ok := strings.Cut(word, "="); ok {
				stored = append(stored, message(s.t, name, payload))
			}
		}
		s.OfferRetained(s.now, s.Find(key), stored)
	case "as":
		s.sender, s.replyTo = words[1], cmp.Or(words[2], words[1])
	case "client":
		s.SetPresence(s.now, s.client(words[1]), presence[words[2]])
	case "audience":
		s.audience[words[1]] = presence[words[2]]
		s.AudienceChanged(s.now, words[1])
	case "cancel":
		s.Cancel(s.now, key)
	case "pass":
		d, _ := time.ParseDuration(words[1])
		s.now += d
		s.Expire(s.now)
	case "limit":
		n, _ := strconv.Atoi(words[2])
		map[string]func(){
			"waits":      func() { s.Limits.MaxWaits = n },
			"per_client": func() { s.Limits.MaxWaitsPerClient = n },
			"queue":      func() { s.Limits.MaxQueuedBytesPerClient = limits.Bytes(n) },
			"bytes":      func() { s.Limits.MaxWaitBytes = limits.Bytes(n) },
		}[words[1]]()
	case "interrupt":
		s.Interrupt(s.now)
	case "resume":
		s.Resume(s.now)
	case "heard":
		s.HeardUpTo(s.now, s.now)
	case "hide":
		s.hidden[words[1]] = hiddenTree(words[2])
		s.Regrant(s.now)
	case "replay", "will":
		m := message(s.t, words[1], words[2])
		m.Replayed, m.StopWill = words[0] == "replay", words[0] == "will"
		s.publish(s.now, m)
	case "work":
		s.WorkOff(s.now, s.Find(key), Stride, nil)
	case "behind":
		if paused, _ := s.ReaderIsBehind(s.now, s.Find(key)); !paused {
			s.InterruptWait(s.now, s.Find(key))
		}
	case "ledger":
		s.client(s.sender).KeepLedger(struct{ link.Ledger }{})
	case "sync":
		s.sync()
	case "crash":
		s.crash()
		clear(s.clients)
	case "upstream":
		s.upstream = true
	case "confirm":
		s.Confirm(s.now, s.Find(key))
	default:
		s.t.Fatalf("unknown command %q", words[0])
	}
	return nil
}

func (s *script) wait(id, what, timeout string) *wire.Error {
	fields, isObject := strings.CutPrefix(what, "{")
	if !isObject {
		fields = fmt.Sprintf(`"message_class":%q}`, what)
	}
	if timeout != "" {
		fields = fmt.Sprintf(`"timeout":%q,%s`, timeout, fields)
	}
	r := s.request(s.client(s.sender), s.replyTo, fmt.Sprintf(`{"id":%q,%s`, id, fields))
	r.Unconfirmed = s.upstream
	return s.add(r)
}

// describe spells an event as the scripts do.
func describe(e Event) string {
	r := e.Reply
	if e.Entry != nil {
		return fmt.Sprint("ledger ", map[bool]string{true: "+", false: "-"}[e.Entry.armed], e.Entry.number)
	}
	if r.Status == "" && !e.Ended {
		return "awaits the disk"
	}
	words := []string{r.ID, cmp.Or(string(r.Status), "dropped")}
	add := func(when bool, word string) {
		if when {
			words = append(words, word)
		}
	}
	add(r.Seq > 0, fmt.Sprint("#", r.Seq))
	add(r.Condition != "", r.Condition)
	if m := r.Match; m != nil {
		add(string(m.Value.JSON) != "[]", cmp.Or(string(m.Value.JSON), "truncated"))
		add(len(m.Classes) > 1, fmt.Sprint(m.Classes))
		add(m.Retained, "retained")
		add(len(m.Classes) == 1 && slices.ContainsFunc(e.Wait.Terms().Conditions, func(c wire.Condition) bool {
			return c.Remembers()
		}), fmt.Sprint(m.Classes))
	}
	for _, p := range r.AllOf {
		if p.Match == nil {
			add(true, "missing:"+p.Condition)
		} else {
			add(r.Status == wire.Matched, p.Condition+":"+cmp.Or(string(p.Match.Value.JSON), "truncated"))
		}
	}
	add(r.Explain && r.Reason != "", "("+r.Reason+")")
	add(r.Resumed, "resumed")
	add(r.Gap, "gap")
	return strings.Join(words, " ")
}
