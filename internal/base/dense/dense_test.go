package dense

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAMapAgreesWithGos(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Map[int]
	twin := map[string]int{}
	for step := range 200_000 {
		key := strconv.Itoa(random.IntN(1 + step/100))
		want, has := twin[key]
		if got, ok := m.Get(key); got != want || ok != has || m.Len() != len(twin) {
			t.Fatalf("step %d, key %s: %d, %v of %d; want %d, %v of %d",
				step, key, got, ok, m.Len(), want, has, len(twin))
		}
		if random.IntN(3) == 0 {
			m.Delete(key)
			delete(twin, key)
		} else {
			m.Set(key, step)
			twin[key] = step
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
