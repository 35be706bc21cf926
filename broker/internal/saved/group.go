package saved

import "github.com/attesa-mqtt/attesa/internal/store"

// firstGroupQueue is far above any session's number, and below the waiter's queues.
const firstGroupQueue store.QueueID = 1 << 47

// GroupQueues returns the ids of a shared subscription's two queues: for what members
// have given back, and for what none has had. A group has no record: it lasts while
// some [Subscription] has its number.
func GroupQueues(number uint32) (returned, fresh store.QueueID) {
	returned = firstGroupQueue + 2*store.QueueID(number)
	return returned, returned + 1
}

// IsGroupQueue reports whether id is one of those.
func IsGroupQueue(id store.QueueID) bool { return id >= firstGroupQueue }
