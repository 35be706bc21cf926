// Package broker is the embedded MQTT broker, with a waiter inside.
//
// mochi speaks the protocol on each connection: it reads, decodes and validates
// packets, and runs CONNECT, SUBSCRIBE, PINGREQ and DISCONNECT. Whatever outlives
// a packet is kept here: sessions, subscriptions, queues, retained messages and
// wills. mochi's own versions of those lose or reorder messages under load.
// docs/guarantees.md lists the faults of mochi v2.7.9, each with its test and the
// file that stands in for it.
//
// A connection's packets are handled in order on its goroutine. A publish has
// armed its wait, or has reached the waits and every subscriber's queue, before
// it is acknowledged. Nothing that delivers ever waits for the network.
//
// Locks are taken in this order: retained messages, the waiter's, subscriptions,
// the server's, an outbox's, a connection's.
package broker
