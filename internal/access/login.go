package access

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"runtime"
	"time"
)

// ErrBadLogin is the one answer to a wrong name and to a wrong password.
var ErrBadLogin = errors.New("wrong user name or password")

// failureTime is how long a failed login takes, however quick its hash is. Its
// address can try no other password meanwhile.
const failureTime = 200 * time.Millisecond

// Logins queue for the whole process, so that a reload changes nobody's place.
// A name has one login in its address's queue at a time, and an address has one
// in the queue for a core. So a crowd under one name, or from one address, costs
// each of the others one turn.
var (
	nameTurns    turns[attempt]
	addressTurns turns[netip.Addr]
	// hashing leaves at least half of the cores to messages.
	hashing = make(semaphore, max(1, runtime.GOMAXPROCS(0)/2))
)

// compare is the costly check, which tests watch.
var compare = matchesHash

// An attempt is who tries to log in.
type attempt struct {
	from netip.Addr
	name string
}

// Login checks a password that came from an address. It returns ErrBadLogin, or
// ctx's error if the check's turn did not come in time. An open policy accepts
// anyone.
func (p *Policy) Login(ctx context.Context, from netip.Addr, name string, password []byte) error {
	if p.Open() {
		return nil
	}
	if len(p.hashes) == 0 {
		return ErrBadLogin
	}
	from = network(from)
	user, offered := p.Rights(name), digestOf(password)
	// From anywhere else the right password waits too, or its quick answer would
	// tell it from any number of wrong ones.
	if user.proof.holdsFrom(offered, from) {
		return nil
	}
	// A device that repeats an old password guesses nothing, so it holds nobody up.
	mistake := digestOf(from.AsSlice(), []byte(name), []byte(user.PasswordHash()), password)
	if mistakes.has(mistake) {
		return refuseAfter(ctx, failureTime, func() {})
	}

	leave, err := takeTurn(ctx, attempt{from, name})
	if err != nil {
		return err
	}
	if mistakes.has(mistake) { // proved wrong while this login waited
		leave()
		return refuseAfter(ctx, failureTime, func() {})
	}
	took, err := prove(ctx, user.proof, p.hashFor(name), password)
	switch {
	case errors.Is(err, ErrBadLogin):
		mistakes.add(mistake)
		return refuseAfter(ctx, failureTime-took, leave)
	case err == nil:
		user.proof.addAddress(from)
	}
	leave()
	return err
}

// network stands for all the addresses that one machine can choose among.
func network(from netip.Addr) netip.Addr {
	from = from.Unmap()
	if from.Is6() && from.IsGlobalUnicast() {
		return netip.PrefixFrom(from, 64).Masked().Addr()
	}
	return from
}

// hashFor gives an unknown name some real user's hash, always the same one, so
// that it takes as long as a wrong password whatever the hashes cost.
func (p *Policy) hashFor(name string) string {
	if hash := p.Rights(name).PasswordHash(); hash != "" {
		return hash
	}
	choice := digestOf([]byte(name))
	return p.hashes[binary.BigEndian.Uint64(choice[:])%uint64(len(p.hashes))]
}

func takeTurn(ctx context.Context, a attempt) (leave func(), err error) {
	leaveName, err := nameTurns.take(ctx, a)
	if err != nil {
		return nil, err
	}
	leaveAddress, err := addressTurns.take(ctx, a.from)
	if err != nil {
		leaveName()
		return nil, err
	}
	return func() {
		leaveAddress()
		leaveName()
	}, nil
}

// prove checks a password against a hash unless its proof makes that needless.
// With no proof the hash is a stand-in, and even its own password is wrong.
func prove(ctx context.Context, proof *proof, hash string, password []byte) (took time.Duration, err error) {
	offered := digestOf(password)
	if proof.holds(offered) {
		return 0, nil
	}
	if err := hashing.acquire(ctx); err != nil {
		return 0, err
	}
	defer hashing.release()
	if proof.holds(offered) { // proved right while this login waited
		return 0, nil
	}
	start := time.Now()
	if !compare(hash, password) || proof == nil {
		return time.Since(start), ErrBadLogin
	}
	proof.setPassword(offered)
	return time.Since(start), nil
}

// refuseAfter calls leave after the whole delay, even if the client hangs up.
func refuseAfter(ctx context.Context, delay time.Duration, leave func()) error {
	over := make(chan struct{})
	time.AfterFunc(delay, func() {
		leave()
		close(over)
	})
	select {
	case <-over:
	case <-ctx.Done():
	}
	return ErrBadLogin
}
