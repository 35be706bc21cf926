package parallel

import (
	"fmt"
	"slices"
	"testing"
)

func TestEachVisitsEveryIndexOnce(t *testing.T) {
	for n := range 70 {
		visits := make([]int, n)
		if err := Each(n, func(i int) error {
			visits[i]++
			return nil
		}); err != nil || !slices.Equal(visits, slices.Repeat([]int{1}, n)) {
			t.Errorf("n = %d: visits %v, error %v", n, visits, err)
		}
	}
}

func TestEachReturnsTheFirstError(t *testing.T) {
	if err := Each(100, func(i int) error { return fmt.Errorf("at %d", i) }); err == nil || err.Error() != "at 0" {
		t.Errorf("got %v", err)
	}
}
