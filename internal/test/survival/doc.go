// Package survival has no code. Its tests and benchmarks hold the whole service
// to docs/guarantees.md: through kills, power cuts, a full disk and upgrades.
package survival
