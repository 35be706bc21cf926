package hold

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A script in testdata has scenarios, each after a line "# its promise". A step is
// a command, and after "=>" all that must follow from it. Between steps all is
// synced and read, unless "disk slow" is in force.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, scenario := range strings.Split("\n"+string(text), "\n# ")[1:] {
			promise, steps, _ := strings.Cut(scenario, "\n")
			t.Run(promise, func(t *testing.T) { newScript(t).play(steps) })
		}
	}
}

type script struct {
	*rig
	user   string
	slow   bool
	backup disk
	fences map[string]wire.Fence // by the id of the request
	heard  []string
}

func newScript(t *testing.T) *script {
	s := &script{rig: newRig(t), fences: map[string]wire.Fence{}}
	s.onReply = func(id string, reply wire.Reply) {
		if reply.Hold != nil {
			s.fences[id] = reply.Hold.Fence
		}
		s.heard = append(s.heard, id+" "+describe(reply))
	}
	s.onEvent = s.note
	return s
}

func (s *script) note(e Effects) {
	for id, fence := range s.fences {
		if slices.Contains(e.Lapsed, fence) {
			s.heard = append(s.heard, id+" lapsed")
		}
	}
	for _, loss := range e.Lost {
		cause := []string{"given up", "withdrawn", "unreadable"}[loss.Cause]
		s.heard = append(s.heard, fmt.Sprintf("job %d %s", loss.Seq, cause))
	}
	for _, q := range e.Closed {
		s.heard = append(s.heard, q.Name+" closed")
	}
}

func (s *script) play(steps string) {
	for line := range strings.Lines(steps) {
		command, want, _ := strings.Cut(strings.TrimSpace(line), "=>")
		if command == "" {
			continue
		}
		s.heard = nil
		s.do(strings.Fields(command))
		s.rest()
		wanted := strings.Split(strings.TrimSpace(want), ", ")
		slices.Sort(wanted)
		slices.Sort(s.heard)
		if got := strings.Join(s.heard, ", "); got != strings.Join(wanted, ", ") {
			s.t.Fatalf("%s\ngot: %s", strings.TrimSpace(line), cmp.Or(got, "nothing"))
		}
	}
}

func (s *script) rest() {
	if s.slow {
		s.take()
	} else {
		s.settle()
	}
}

func (s *script) do(words []string) {
	arg := func(i int) string { return append(words, "", "")[i] }
	queue := func() *Queue { return s.Queue(QueueName{s.user, arg(1)}) }
	by := User{Name: s.user, Admin: s.user == "admin"}
	switch words[0] {
	case "ask":
		s.ask(s.user, arg(1), s.request(words[2:]))
	case "withdraw":
		s.withdraw(arg(1))
	case "renew":
		s.answer(s.Renew(s.now, by, s.fences[arg(1)]))
	case "check":
		s.answer(s.Check(s.now, by, s.fences[arg(1)]))
	case "release", "fail":
		s.answer(s.Release(s.now, by, s.fences[arg(1)], words[0] == "fail"))
	case "collect":
		for _, topic := range words[2:] {
			s.collect(queue(), topic)
		}
	case "miss":
		s.Miss(queue())
	case "close":
		s.Close(s.now, queue())
	case "spoil":
		s.written.jobs[queue().ID][0].Data = nil
	case "after":
		s.advance(s.duration(arg(1)), s.rest)
	case "heard":
		s.HeardUpTo(s.now, s.now)
	case "resume":
		s.RenewAll(s.now)
	case "wall":
		s.wall = time.UnixMicro(int64(s.number(arg(1))))
	case "as":
		s.user = arg(1)
	case "away", "back":
		s.absent[arg(1)] = words[0] == "away"
		s.Wake()
	case "hide":
		s.hidden[arg(1)] = true
	case "revoke":
		s.Revoke(func(user, _ string, _ class.Class) bool { return user != arg(1) })
	case "disk":
		s.slow = arg(1) == "slow"
	case "sync":
		s.sync()
	case "restart":
		s.restart()
	case "backup":
		s.backup = s.synced.clone()
	case "restore":
		s.synced, s.rewound = s.backup.clone(), s.now
		s.restart()
	case "lose":
		for _, key := range words[1:] {
			delete(s.synced.records, key)
		}
		s.rewound = s.now
		s.restart()
	case "max_holds":
		s.limits.MaxHolds = s.number(arg(1))
	case "max_queues":
		s.limits.MaxQueues = s.number(arg(1))
	case "session_expiry":
		s.limits.SessionExpiry = s.duration(arg(1))
	case "stored":
		s.heard = append(s.heard, fmt.Sprintf("%d records %d queues", len(s.written.records), len(s.written.jobs)))
	default:
		s.t.Fatalf("unknown command %q", words[0])
	}
}

// request turns words such as lock=press into JSON. release names a request.
func (s *script) request(words []string) string {
	var fields []string
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		if name == "release" {
			value = s.fences[value].String()
		} else if _, err := strconv.Atoi(value); err != nil {
			value = strconv.Quote(value)
		}
		fields = append(fields, strconv.Quote(name)+":"+value)
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func (s *script) answer(err *wire.Error) {
	if err != nil {
		s.heard = append(s.heard, string(err.Code))
	}
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return n
}

func (s *script) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return d
}
