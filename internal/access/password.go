package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"runtime"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"
)

// ErrBadLogin is the one answer to a wrong name and to a wrong password.
var ErrBadLogin = errors.New("wrong user name or password")

// hashing admits bcrypt to at most half of the cores, so that a crowd of logins
// leaves the rest to messages.
var hashing = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

// compare is the costly check, which tests watch.
var compare = bcrypt.CompareHashAndPassword

// secret keys the digests of this process.
var secret = []byte(rand.Text())

// A lastLogin is a keyed digest of the password that last proved right. It
// spares a fleet that reconnects, and each HTTP request, a round of bcrypt.
type lastLogin struct{ atomic.Pointer[[]byte] }

func digest(text []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(text)
	return mac.Sum(nil)
}

// Authenticate checks a password. It returns ErrBadLogin, or ctx's error if the
// check's turn did not come in time. An open policy accepts anyone.
func (p *Policy) Authenticate(ctx context.Context, name string, password []byte) error {
	if p.Open() {
		return nil
	}
	if len(p.hashes) == 0 {
		return ErrBadLogin
	}
	r, offered := p.Rights(name), digest(password)
	// An unknown name is checked against some real user's hash, always the same
	// one, so that it takes as long as a wrong password whatever the costs are.
	hash := p.hashes[binary.BigEndian.Uint64(digest([]byte(name)))%uint64(len(p.hashes))]
	known := r.user.PasswordHash != ""
	if known {
		hash = r.user.PasswordHash
	}
	if r.login.was(offered) {
		return nil
	}
	select {
	case hashing <- struct{}{}:
		defer func() { <-hashing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.login.was(offered) { // proved right while this login waited
		return nil
	}
	if err := compare([]byte(hash), password); err != nil || !known {
		return ErrBadLogin
	}
	r.login.Store(&offered)
	return nil
}

func (l *lastLogin) was(offered []byte) bool {
	last := l.Load()
	return last != nil && hmac.Equal(*last, offered)
}
