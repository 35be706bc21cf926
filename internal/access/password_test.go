package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/crypto/bcrypt"
)

func watchChecks(t *testing.T, check func(hash, password []byte) error) {
	before := compare
	compare = check
	t.Cleanup(func() { compare = before })
}

// The time goes into bcrypt, and depends only on the cost that the hash states.
func TestAWrongNameCostsWhatSomeUsersWrongPasswordDoes(t *testing.T) {
	p := NewPolicy("attesa", []User{{Name: "a", PasswordHash: "cheap"}, {Name: "b", PasswordHash: "dear"}, {Name: "no password"}})
	var checked []string
	watchChecks(t, func(hash, _ []byte) error {
		checked = append(checked, string(hash))
		return bcrypt.ErrMismatchedHashAndPassword
	})
	names, strangersHad := []string{"a", "b", "no password"}, map[string]bool{}
	for i := range 100 {
		names = append(names, fmt.Sprint("stranger", i))
	}
	for i, name := range names {
		checked = nil
		for _, password := range []string{"one", "one", ""} {
			if err := p.Authenticate(t.Context(), name, []byte(password)); !errors.Is(err, ErrBadLogin) {
				t.Fatalf("%s: got %v", name, err)
			}
		}
		if len(checked) != 3 || !slices.Contains(p.hashes, checked[0]) || len(slices.Compact(slices.Clone(checked))) != 1 {
			t.Fatalf("%s was checked against %q, want one user's hash each time", name, checked)
		}
		strangersHad[checked[0]] = strangersHad[checked[0]] || i >= 3
	}
	if !strangersHad["cheap"] || !strangersHad["dear"] {
		t.Errorf("strangers had %v, so a cost gives a user away", strangersHad)
	}
}

func TestACrowdIsCheckedAFewAtATimeAndAFleetOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func(before chan struct{}) { hashing = before }(hashing)
		hashing = make(chan struct{}, cap(hashing)) // one that the bubble can see blocking
		var checks atomic.Int64
		proceed := make(chan struct{})
		watchChecks(t, func(_, _ []byte) error { checks.Add(1); <-proceed; return nil })

		p := NewPolicy("attesa", []User{{Name: "fleet", PasswordHash: "hash"}})
		var crowd sync.WaitGroup
		for range cap(hashing) + 100 {
			crowd.Go(func() {
				if err := p.Authenticate(t.Context(), "fleet", []byte("right")); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		atOnce := checks.Load()
		close(proceed)
		crowd.Wait()
		if atOnce != int64(cap(hashing)) || checks.Load() != atOnce {
			t.Errorf("%d checks at once and %d in all, want %d", atOnce, checks.Load(), cap(hashing))
		}
	})
}

func BenchmarkAuthenticate(b *testing.B) {
	hash, err := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.DefaultCost)
	if err != nil {
		b.Fatal(err)
	}
	p := NewPolicy("attesa", []User{{Name: "gw1", PasswordHash: string(hash)}})
	for _, c := range [][3]string{{"wrong name", "gw2", "right"}, {"wrong password", "gw1", "wrong"}, {"remembered", "gw1", "right"}} {
		_ = p.Authenticate(b.Context(), c[1], []byte(c[2]))
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				_ = p.Authenticate(context.Background(), c[1], []byte(c[2]))
			}
		})
	}
}
