package access

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"weak"
)

const (
	maxProofAddresses = 16   // for one hash; past it, the oldest is forgotten
	maxMistakes       = 4096 // past it, all are forgotten
)

// A digest stands for a password in memory. Its key lasts as long as the process.
type digest [sha256.Size]byte

var digestKey = []byte(rand.Text())

func digestOf(parts ...[]byte) digest {
	mac := hmac.New(sha256.New, digestKey)
	for _, part := range parts {
		mac.Write(binary.AppendUvarint(nil, uint64(len(part))))
		mac.Write(part)
	}
	return digest(mac.Sum(nil))
}

// A proof is the password that a hash was found to match, and the addresses
// that gave it. It spares a fleet that reconnects, and each HTTP request, the
// hash's cost. A nil proof holds for nothing.
type proof struct {
	mu        sync.Mutex
	password  digest
	addresses []netip.Addr
}

// proofs lets a new policy find the proofs of the one in force. An entry lasts
// while some policy has its hash.
var proofs = struct {
	sync.Mutex
	byHash map[string]weak.Pointer[proof]
}{byHash: map[string]weak.Pointer[proof]{}}

func proofOf(hash string) *proof {
	proofs.Lock()
	defer proofs.Unlock()
	p := proofs.byHash[hash].Value()
	if p == nil {
		p = &proof{}
		proofs.byHash[hash] = weak.Make(p)
		runtime.AddCleanup(p, forgetProof, hash)
	}
	return p
}

func forgetProof(hash string) {
	proofs.Lock()
	defer proofs.Unlock()
	if proofs.byHash[hash].Value() == nil {
		delete(proofs.byHash, hash)
	}
}

func (p *proof) holds(offered digest) bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return hmac.Equal(p.password[:], offered[:])
}

func (p *proof) holdsFrom(offered digest, from netip.Addr) bool {
	if !p.holds(offered) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.addresses, from)
}

func (p *proof) setPassword(password digest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.password = password
}

func (p *proof) addAddress(from netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(p.addresses, from) {
		return
	}
	if len(p.addresses) == maxProofAddresses {
		p.addresses = slices.Delete(p.addresses, 0, 1)
	}
	p.addresses = append(p.addresses, from)
}

// mistakes are the logins that have failed lately.
var mistakes = digestSet{all: map[digest]bool{}}

type digestSet struct {
	mu  sync.Mutex
	all map[digest]bool
}

func (s *digestSet) has(d digest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all[d]
}

func (s *digestSet) add(d digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.all) == maxMistakes {
		clear(s.all)
	}
	s.all[d] = true
}
