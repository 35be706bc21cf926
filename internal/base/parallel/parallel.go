// Package parallel spreads a loop over the processors.
package parallel

import (
	"cmp"
	"runtime"
	"sync"
)

// Each calls do for every index below n, and returns the error of the lowest
// index that fails. After a failure, some higher ones may be skipped.
func Each(n int, do func(i int) error) error {
	errs := make([]error, runtime.GOMAXPROCS(0))
	share := n/len(errs) + 1
	var workers sync.WaitGroup
	for w := range errs {
		workers.Go(func() {
			for i := w * share; i < min(n, (w+1)*share) && errs[w] == nil; i++ {
				errs[w] = do(i)
			}
		})
	}
	workers.Wait()
	return cmp.Or(errs...)
}
