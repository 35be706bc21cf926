// Package stats holds the counters that the service keeps about itself.
// Every reason is one of a fixed few, so metrics made from them are bounded.
package stats

import "sync/atomic"

// A Drop is a reason why something did not reach a client.
type Drop int

// The drops.
const (
	SlowReader     Drop = iota // a connection was closed because it did not take its messages
	QueueFull                  // a session was ended because too much was queued for it
	NoSubscriber               // nobody subscribed to a reply's topic
	TooLarge                   // a packet was over the client's Maximum Packet Size
	MessageExpired             // a queued message passed its Message Expiry Interval
	SessionExpired             // an offline session expired with messages queued
	Unreachable                // the upstream broker did not take a reply or copy
	OfflineFull                // a message did not fit the queue of an offline session, or a bridge's
	DiskFailure                // data_dir could not take or give back a queued message
	GrantWithdrawn             // a queued message is one that its user may no longer receive
	WorkQueueFull              // a match did not fit its work queue
	WorkQueueEnded             // a work queue ended with a job in it
	JobGivenUp                 // a job had the attempts that its worker allowed
	OutcomeExpired             // a durable wait's outcome passed waiter.result_ttl, and had reached nobody
	LeaseRanOut                // a queued message was published under a lease that has run out
	drops
)

func (d Drop) String() string {
	return [drops]string{
		"slow_reader", "queue_full", "no_subscriber", "too_large", "message_expired", "session_expired",
		"unreachable", "offline_full", "disk_failure", "grant_withdrawn",
		"work_queue_full", "work_queue_ended", "job_given_up", "outcome_expired",
		"lease_ran_out",
	}[d]
}

// A Refusal is a kind of thing that a client was not allowed to do.
type Refusal int

// The refusals.
const (
	Connection Refusal = iota
	Login
	Packet
	Publish
	Subscription
	Request
	refusals
)

func (r Refusal) String() string {
	return [refusals]string{"connection", "login", "packet", "publish", "subscription", "request"}[r]
}

// Stats are safe for concurrent use.
type Stats struct {
	Drops    [drops]atomic.Int64
	Refusals [refusals]atomic.Int64
	Messages atomic.Int64 // offered to the waits

	HoldsGiven, HoldsLapsed     atomic.Int64
	JobsCollected, JobsFinished atomic.Int64

	// Of the embedded broker's clients.
	PublishesIn, PublishesOut atomic.Int64
	BytesIn, BytesOut         atomic.Int64

	Connections   atomic.Int64
	Sessions      atomic.Int64
	Retained      atomic.Int64
	Subscriptions atomic.Int64
	QueuedBytes   atomic.Int64

	UpstreamLosses atomic.Int64 // of a connection that had been online
	UpstreamGaps   atomic.Int64 // times that a connected broker dropped messages, or may have
	Rivals         atomic.Int64 // signs of a second waiter on the same prefix

	Cluster Cluster

	refused refusalLog
}
