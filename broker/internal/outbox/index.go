package outbox

// IndexFor returns the first index after last at which a stored message has this packet id.
func IndexFor(id uint16, last uint64) uint64 {
	return last + 1 + (uint64(id)+packetIDs-uint64(packetID(last+1)))%packetIDs
}
