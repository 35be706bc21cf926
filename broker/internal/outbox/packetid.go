package outbox

// IndexFor returns the first index after last at which a stored message has this packet id.
func IndexFor(id uint16, last uint64) uint64 {
	return last + 1 + (uint64(id)+packetIDs-uint64(packetID(last+1)))%packetIDs
}

// packetIDs is how many there are. They go round in the order of the queue, so
// a stored message has the same one after a restart.
const packetIDs = 65535

func packetID(index uint64) uint16 { return uint16((index-1)%packetIDs + 1) }
