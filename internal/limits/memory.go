package limits

// MinMemory is the least that limits.memory may be.
const MinMemory = 48 * MiB

// programMemory is what the code, the Go runtime and the store's buffers take.
const programMemory = 24 * MiB

// The rest of the memory is cut into parts, of 1 MiB each at 128 MiB. The limits
// share about two thirds of them, and the others are room for garbage between collections.
const (
	allParts = 104

	queuedParts       = 9 // spent on queues, on arriving packets, on their copies, and by half on offline queues
	retainedParts     = 4 // spent twice, while they are written out or replayed
	waitBytesParts    = 6
	connectionParts   = 8
	waitParts         = 5
	sessionParts      = 3
	sessionBytesParts = 4
	subscriptionParts = 3
	retainedKeyParts  = 2
	topicParts        = 2
	holdParts         = 1
	workQueueParts    = 2

	// These lie within queuedParts.
	clientQueueParts = 2 * retainedParts
	packetParts      = 2
)

// What one of each takes, beside the bytes that a limit counts.
const (
	connectionSize    = 4608
	tlsConnectionSize = 15 * KiB
	waitSize          = 512
	sessionSize       = 1 * KiB
	subscriptionSize  = 384
	retainedKeySize   = 256
	topicSize         = 768
	holdSize          = 1 * KiB
	workQueueSize     = 64 * KiB // with the jobs that it reads ahead
)

// Within returns the defaults, lowered so that all can be reached at once within
// memory, which is at least MinMemory. With tls, connections cost what TLS does.
func Within(memory Bytes, tls bool) Limits {
	part := (memory - programMemory) / allParts
	size := func(limit *Bytes, parts Bytes) {
		const step = 64 * KiB
		*limit = min(*limit, parts*part/step*step)
	}
	count := func(limit *int, parts, each Bytes) {
		*limit = int(min(int64(*limit), twoDigits(int64(parts*part/each))))
	}

	l := Default()
	l.Memory = memory
	size(&l.MaxPacketSize, packetParts)
	size(&l.MaxRequestSize, packetParts/2)
	size(&l.MaxQueuedBytes, queuedParts)
	size(&l.MaxQueuedBytesPerClient, clientQueueParts)
	size(&l.MaxRetainedBytes, retainedParts)
	size(&l.MaxWaitBytes, waitBytesParts)
	size(&l.MaxSessionBytes, sessionBytesParts)
	if tls {
		count(&l.MaxConnections, connectionParts, tlsConnectionSize)
	} else {
		count(&l.MaxConnections, connectionParts, connectionSize)
	}
	count(&l.MaxSessions, sessionParts, sessionSize)
	count(&l.MaxTopics, topicParts, topicSize)
	count(&l.MaxRetained, retainedKeyParts, retainedKeySize)
	count(&l.MaxSubscriptions, subscriptionParts, subscriptionSize)
	count(&l.MaxWaits, waitParts, waitSize)
	count(&l.MaxHolds, holdParts, holdSize)
	count(&l.MaxQueues, workQueueParts, workQueueSize)
	// No one client may take all there is.
	l.MaxSubscriptionsPerClient = min(l.MaxSubscriptionsPerClient, int(twoDigits(int64(l.MaxSubscriptions/2))))
	l.MaxWaitsPerClient = min(l.MaxWaitsPerClient, l.MaxWaits/2)
	return l
}

// twoDigits rounds down to a figure that people can remember.
func twoDigits(n int64) int64 {
	if n < 100 {
		return n
	}
	return twoDigits(n/10) * 10
}
