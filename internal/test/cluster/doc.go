// Package cluster has no code. Its tests run waiters that have upstream.jetstream on
// real nodes of NATS, and take waiters and nodes away.
package cluster
