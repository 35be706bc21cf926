package dense

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestASetAgreesWithAMapAsItGrows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s Set
	twin := map[int32]int32{} // a key stands for its number, which is itself or its negative
	for step := range int32(200_000) {
		key := 1 + random.Int32N(1+step/100)
		want, has := twin[key]
		got, ok := s.Find(HashOf(key), func(n int32) bool { return n == key || n == -key })
		if got != want || ok != has || s.Len() != len(twin) {
			t.Fatalf("step %d, key %d: %d, %v of %d; want %d, %v of %d",
				step, key, got, ok, s.Len(), want, has, len(twin))
		}
		switch {
		case !has:
			s.Add(HashOf(key), key)
			twin[key] = key
		case random.IntN(2) == 0:
			s.Remove(HashOf(key), got)
			delete(twin, key)
		default:
			s.Replace(HashOf(key), got, -got)
			twin[key] = -got
		}
	}
}

func TestASetKeepsNumbersApartWhoseHashesCollideAndWrapRound(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	hashOf := func(n int32) Hash { return []Hash{math.MaxUint32, math.MaxUint32 - 1, 1, 3}[n%4] }
	var s Set
	var has [40]bool
	for step := range 20_000 {
		n := random.Int32N(int32(len(has)))
		has[n] = !has[n]
		if has[n] {
			s.Add(hashOf(n), n)
		} else {
			s.Remove(hashOf(n), n)
		}
		for n := range int32(len(has)) {
			if _, ok := s.Find(hashOf(n), func(found int32) bool { return found == n }); ok != has[n] {
				t.Fatalf("step %d: %d is there: %v, want %v", step, n, ok, has[n])
			}
		}
	}
}
