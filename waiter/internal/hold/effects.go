package hold

import "github.com/attesa-mqtt/attesa/internal/wire"

// Effects are what the caller of [Registry.Take] must act on.
type Effects struct {
	Changes   Changes
	Granted   []*Hold      // each is for [Registry.Confirm], once Changes are stored
	Reads     []Read       // each is answered by [Registry.Loaded] or [Registry.LoadFailed]
	Cancelled []*Request   // their waits must end
	Lapsed    []wire.Fence // these holds have ended without a release
	Recalled  []wire.Fence // those of Lapsed under which something may have been published
	Finished  int          // jobs
	Lost      []Loss
	Closed    []*Queue // they have ended, and collect no more
}

// Changes are to be stored in order, after all earlier ones, and whole or not at all.
type Changes struct {
	Records []Record
	Removed []JobID
	Dropped []QueueID // with all their jobs
}

// Empty reports whether there is nothing to store.
func (c *Changes) Empty() bool { return len(c.Records)+len(c.Removed)+len(c.Dropped) == 0 }

// A Record sets a key or, without a Value, deletes it.
type Record struct {
	Key   string
	Value []byte
}

// A JobID says where the store has a job.
type JobID struct {
	Queue QueueID
	Seq   uint64
}

// A Read asks for a queue's jobs in order, starting at From: as many as both
// limits allow, but at least one if there is one.
type Read struct {
	Queue        *Queue
	From         uint64
	Count, Bytes int

	retry *retry // the job that it is for, unless it reads ahead
}

// A StoredJob is one that was read.
type StoredJob struct {
	Seq  uint64
	Data []byte // as [Job.Encode] made it
}

// A Loss is a job that has left its queue unfinished.
type Loss struct {
	Queue    *Queue
	Seq      uint64
	Cause    Cause
	Attempts int
}

// A Cause says why a job was lost.
type Cause uint8

// The causes.
const (
	GivenUp    Cause = iota // it has had the attempts that its worker allowed
	Withdrawn               // the queue's user may no longer receive it
	Unreadable              // the store does not have it whole
)
