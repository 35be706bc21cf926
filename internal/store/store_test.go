package store

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

var quiet = slog.New(slog.DiscardHandler)

func check(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, wall func() time.Time) (*Store, Contents) {
	t.Helper()
	s, contents, err := Open(dir, Options{Wall: wall, Log: quiet})
	check(t, err)
	return s, contents
}

func pendingWait(n int) *wire.DurableWait {
	id := fmt.Sprint("job-", n)
	return &wire.DurableWait{
		Key:     wire.Key{ReplyTo: "attesa/reply/gw", ID: id},
		Request: fmt.Appendf(nil, `{"id":%q,"message_class":"job.done","durable":true}`, id), Since: time.Second,
	}
}

func readFile(t testing.TB, dir string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, fileName))
	check(t, err)
	return data
}

// dirWith returns a new data_dir whose file has these bytes. A copy of an open
// store's file is what a crash would leave.
func dirWith(t testing.TB, file []byte) string {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, fileName), file, 0o600))
	return dir
}

func contentsOf(t testing.TB, dir string) Contents {
	t.Helper()
	contents, err := read(filepath.Join(dir, fileName))
	check(t, err)
	return contents
}

func transactions(t testing.TB, s *Store) (n int) {
	check(t, s.db.View(func(tx *bolt.Tx) error { n = tx.ID(); return nil }))
	return n
}

func TestAWriteIsInTheFileBeforeItsFunctionIsCalled(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, time.Now)
	defer s.Close()
	var file []byte
	check(t, s.Queue(Write{Save: pendingWait(1), Then: func(error) { file, _ = os.ReadFile(filepath.Join(dir, fileName)) }}).Wait())
	if got := contentsOf(t, dirWith(t, file)).Waits; !reflect.DeepEqual(got, []*wire.DurableWait{pendingWait(1)}) {
		t.Errorf("the file had %+v", got)
	}
}

func TestWritesQueuedDuringACommitShareTheNextInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, _ := open(t, dir, time.Now)
		busy := make(chan struct{})
		s.Queue(Write{Then: func(error) { <-busy }})
		synctest.Wait()
		before := transactions(t, s)
		var order []int
		for n := range 64 {
			s.Queue(Write{Save: pendingWait(n), Then: func(error) { order = append(order, n) }})
		}
		last := s.Queue(Write{Forget: &pendingWait(7).Key})
		close(busy)
		check(t, last.Wait())
		if n := transactions(t, s) - before; n != 1 || len(order) != 64 || !slices.IsSorted(order) {
			t.Errorf("%d transactions, and functions called in the order %v", n, order)
		}
		check(t, s.Close())
		if n := len(contentsOf(t, dir).Waits); n != 63 {
			t.Errorf("the file has %d waits, want 63", n)
		}
		if err := s.Queue(Write{Save: pendingWait(1)}).Wait(); !errors.Is(err, ErrClosed) {
			t.Errorf("a write after Close: %v", err)
		}
	})
}

func TestRetainedMessagesAreWrittenWithinASecondAndAtClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, _ := open(t, dir, time.Now)
		door, lamp := &Retained{Topic: "door", Payload: []byte("open")}, &Retained{Topic: "lamp", Payload: []byte{0xff}, QoS: 1}
		s.Retain("door", &Retained{Topic: "door", Payload: []byte("shut")})
		s.Retain("door", door)
		pass(time.Second)
		if got := contentsOf(t, dirWith(t, readFile(t, dir))).Retained; !reflect.DeepEqual(got, []*Retained{door}) {
			t.Errorf("after a second the file had %+v", got)
		}
		s.Retain("door", nil)
		s.Retain("lamp", lamp)
		check(t, s.Close())
		if got := contentsOf(t, dir).Retained; !reflect.DeepEqual(got, []*Retained{lamp}) {
			t.Errorf("after Close the file had %+v", got)
		}
	})
}

// pass lets time pass in a synctest bubble.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAnEmptyIdleStoreSparesTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := open(t, t.TempDir(), time.Now)
		defer s.Close()
		pass(time.Second)
		before := transactions(t, s)
		pass(time.Hour)
		if n := transactions(t, s) - before; n != 0 {
			t.Errorf("%d transactions in an idle hour", n)
		}
	})
}

func TestTheFileStopsGrowingUnderSteadyUse(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, time.Now)
	defer s.Close()
	const batch, alive, rounds = 100, 10, 200
	var settled int
	for round := range rounds {
		for n := round * batch; n < (round+1)*batch; n++ {
			s.Queue(Write{Save: pendingWait(n)})
			s.Queue(Write{Forget: &pendingWait(n - alive*batch).Key})
		}
		s.Retain("meter", &Retained{Topic: "meter", Payload: []byte(strings.Repeat("9", round))})
		check(t, s.Queue(Write{}).Wait())
		if round == 3*alive {
			settled = len(readFile(t, dir))
		}
	}
	if size := len(readFile(t, dir)); size > 2*settled { // bbolt grows a file by doubling
		t.Errorf("the file grew from %d to %d bytes", settled, size)
	}
}

func TestADiskThatIsReadOnlyFromTheStartAcknowledgesNothing(t *testing.T) {
	s := start(nil, &os.PathError{Op: "open", Path: "/private/attesa.db", Err: syscall.EROFS}, &Contents{}, time.Now, quiet)
	s.Retain("lamp", &Retained{Topic: "lamp"})
	var refusal error
	check(t, s.Queue(Write{Save: pendingWait(1), Once: true, Then: func(err error) { refusal = err }}).Wait())
	if refusal == nil || refusal.Error() != syscall.EROFS.Error() {
		t.Errorf("a new wait got %v, want the reason without the path", refusal)
	}
	outcome := s.Queue(Write{Save: pendingWait(2), Then: func(error) { t.Error("an outcome was let go") }})
	if outcome.Wait() == nil || s.Queue(Write{Once: true}).Wait() == nil || s.Err() == nil || s.Close() == nil {
		t.Error("the outcome, what follows it, Err and Close must all fail")
	}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := filepath.Join(t.TempDir(), "new", "data")
	path := filepath.Join(dir, fileName)
	for range 2 {
		s, _ := open(t, dir, time.Now)
		check(t, s.Close())
		for name, want := range map[string]os.FileMode{dir: 0o700, path: 0o600} {
			info, err := os.Stat(name)
			if check(t, err); info.Mode().Perm() != want {
				t.Errorf("%s has mode %v, want %v", name, info.Mode().Perm(), want)
			}
		}
		check(t, os.Chmod(path, 0o644)) // as if restored from a backup
	}
}
