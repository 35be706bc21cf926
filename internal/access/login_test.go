package access

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// bubble runs a test on a false clock, with check in place of the hashes. Its
// hashes must be its own, since proofs and mistakes belong to the process.
func bubble(t *testing.T, check func(hash string, password []byte) bool, test func(t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		defer func(before semaphore) { hashing, compare = before, matchesHash }(hashing)
		hashing, compare = make(semaphore, 1), check
		clear(mistakes.all)
		proofs.Lock()
		clear(proofs.byHash)
		proofs.Unlock()
		test(t)
		time.Sleep(failureTime) // for the turns of those who hung up
		synctest.Wait()
		if left := len(nameTurns.queues) + len(addressTurns.queues); left > 0 {
			t.Errorf("%d queues are left", left)
		}
	})
}

func address(n int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, byte(n >> 8), byte(n)}) }

// costing takes a hash's time, and accepts the password "right".
func costing(cost time.Duration, checks *atomic.Int64) func(string, []byte) bool {
	return func(_ string, password []byte) bool {
		checks.Add(1)
		time.Sleep(cost)
		return string(password) == "right"
	}
}

func timed(t *testing.T, p *Policy, from netip.Addr, name, password string, want error) time.Duration {
	t.Helper()
	start := time.Now()
	if err := p.Login(t.Context(), from, name, []byte(password)); !errors.Is(err, want) {
		t.Errorf("%s with %q: got %v, want %v", name, password, err, want)
	}
	return time.Since(start)
}

// flood starts 100 wrong logins, and returns what ends them.
func flood(p *Policy, login func(i int) (from netip.Addr, name, password string)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var crowd sync.WaitGroup
	for i := range 100 {
		from, name, password := login(i)
		crowd.Go(func() { _ = p.Login(ctx, from, name, []byte(password)) })
	}
	synctest.Wait()
	return func() {
		cancel()
		crowd.Wait()
	}
}

var twoUsers = []User{{Name: "a", PasswordHash: "cheap"}, {Name: "b", PasswordHash: "dear"}, {Name: "no password"}}

func TestAWrongNameCostsWhatSomeUsersWrongPasswordDoes(t *testing.T) {
	var checked []string
	bubble(t, func(hash string, _ []byte) bool {
		checked = append(checked, hash)
		time.Sleep(map[string]time.Duration{"cheap": time.Microsecond, "dear": 80 * time.Millisecond}[hash])
		return false
	}, func(t *testing.T) {
		p := NewPolicy("attesa", twoUsers)
		names, strangersHad := []string{"a", "b", "no password"}, map[string]bool{}
		for i := range 100 {
			names = append(names, fmt.Sprint("stranger", i))
		}
		for i, name := range names {
			checked = nil
			for _, password := range []string{"one", "two", "", "one"} {
				if took := timed(t, p, address(1), name, password, ErrBadLogin); took != failureTime {
					t.Fatalf("%s failed after %v", name, took)
				}
			}
			if len(checked) != 3 || !slices.Contains(p.hashes, checked[0]) ||
				len(slices.Compact(slices.Clone(checked))) != 1 {
				t.Fatalf("%s was checked against %q, want one user's hash for each new password", name, checked)
			}
			strangersHad[checked[0]] = strangersHad[checked[0]] || i >= 3
		}
		if !strangersHad["cheap"] || !strangersHad["dear"] {
			t.Errorf("strangers had %v, so a cost gives a user away", strangersHad)
		}
	})
}

func TestAFleetThatSharesAUserIsCheckedOnce(t *testing.T) {
	var checks atomic.Int64
	bubble(t, costing(time.Second, &checks), func(t *testing.T) {
		p := NewPolicy("attesa", twoUsers)
		var fleet sync.WaitGroup
		for i := range 100 {
			fleet.Go(func() { timed(t, p, address(i/2), "a", "right", nil) })
		}
		fleet.Wait()
		if checks.Load() != 1 {
			t.Errorf("%d checks", checks.Load())
		}
	})
}

func TestACrowdIsCheckedOnItsShareOfTheCores(t *testing.T) {
	var checks atomic.Int64
	bubble(t, costing(time.Second, &checks), func(t *testing.T) {
		defer flood(NewPolicy("attesa", twoUsers), func(i int) (netip.Addr, string, string) {
			return address(i), "a", "wrong"
		})()
		if checks.Load() != int64(cap(hashing)) {
			t.Errorf("%d checks at once", checks.Load())
		}
	})
}

func TestWhatWasProvedSurvivesAReloadUnlessTheHashChanged(t *testing.T) {
	var checks atomic.Int64
	bubble(t, costing(0, &checks), func(t *testing.T) {
		before := NewPolicy("attesa", twoUsers)
		timed(t, before, address(1), "a", "right", nil)
		timed(t, before, address(1), "b", "right", nil)
		runtime.GC()
		after := NewPolicy("attesa", []User{twoUsers[0], {Name: "b", PasswordHash: "new"}})
		runtime.KeepAlive(before)
		for _, c := range []struct {
			name   string
			checks int64
		}{{"a", 2}, {"b", 3}} {
			timed(t, after, address(2), c.name, "right", nil)
			if checks.Load() != c.checks {
				t.Errorf("after %s: %d checks, want %d", c.name, checks.Load(), c.checks)
			}
		}
	})
}

func TestWrongPasswordsCostARightOneATurnAtMost(t *testing.T) {
	const cost = 80 * time.Millisecond
	sameNetwork := func(i int) netip.Addr { return netip.MustParseAddr(fmt.Sprintf("2001:db8::%x", i+1)) }
	for name, c := range map[string]struct {
		wrong func(i int) (netip.Addr, string, string)
		most  time.Duration
	}{
		"from another address": {func(i int) (netip.Addr, string, string) {
			return address(2), fmt.Sprint(i), "x"
		}, 2 * cost},
		"for its name, elsewhere": {func(i int) (netip.Addr, string, string) {
			return address(2), "a", fmt.Sprint(i)
		}, 2 * cost},
		"from all of an IPv6 /64": {func(i int) (netip.Addr, string, string) {
			return sameNetwork(i), "a", fmt.Sprint(i)
		}, 2 * cost},
		"all the same, for its name at its address": {func(int) (netip.Addr, string, string) {
			return address(1), "a", "old"
		}, failureTime + cost},
		"for a name at its address": {func(i int) (netip.Addr, string, string) {
			return address(1), "b", fmt.Sprint(i)
		}, failureTime + cost},
	} {
		bubble(t, costing(cost, new(atomic.Int64)), func(t *testing.T) {
			p := NewPolicy("attesa", twoUsers)
			defer flood(p, c.wrong)()
			if took := timed(t, p, address(1), "a", "right", nil); took > c.most {
				t.Errorf("beside wrong passwords %s, a right one took %v", name, took)
			}
		})
	}
}

func TestDevicesThatRepeatOldPasswordsHoldNobodyUp(t *testing.T) {
	bubble(t, costing(0, new(atomic.Int64)), func(t *testing.T) {
		p := NewPolicy("attesa", twoUsers)
		stale := func(i int) (netip.Addr, string, string) { return address(1), fmt.Sprint("device", i), "old" }
		stop := flood(p, stale)
		time.Sleep(101 * failureTime)
		stop()
		defer flood(p, stale)()
		if took := timed(t, p, address(1), "a", "right", nil); took > 0 {
			t.Errorf("took %v", took)
		}
	})
}

func TestAnAddressGuessesNoFasterByHangingUpOrInParallel(t *testing.T) {
	var checks atomic.Int64
	bubble(t, costing(0, &checks), func(t *testing.T) {
		p := NewPolicy("attesa", twoUsers)
		timed(t, p, address(1), "a", "right", nil)
		timed(t, p, address(2), "b", "right", nil)
		checks.Store(0)
		for round := range 10 {
			flood(p, func(i int) (netip.Addr, string, string) { return address(2), "a", fmt.Sprint(round, i) })()
		}
		if checks.Load() != 1 {
			t.Errorf("%d guesses in no time", checks.Load())
		}
		if took := timed(t, p, address(2), "b", "right", nil); took != 0 {
			t.Errorf("a user known at that address waited %v", took)
		}
		if took := timed(t, p, address(2), "a", "right", nil); took != failureTime {
			t.Errorf("the right guess was answered after %v, out of turn", took)
		}
	})
}

// One operation is the first login of each of 1,000 devices.
func BenchmarkFleetLogin(b *testing.B) {
	for kind, hash := range map[string]func() (password, hash string){
		"generated": Generate,
		"imported":  func() (string, string) { return "secret", mosquittoHashes["$7$"] },
	} {
		b.Run(kind, func(b *testing.B) {
			password, hash := hash()
			p := NewPolicy("attesa", []User{{Name: "device", PasswordHash: hash}})
			for b.Loop() {
				for i := range 1000 {
					p.Rights("device").proof.setPassword(digest{})
					if err := p.Login(b.Context(), address(i), "device", []byte(password)); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
