package codec

import (
	"encoding/binary"

	"github.com/mochi-mqtt/server/v2/packets"
)

// AreForwarded reports whether list is properties as [Forwarded] returns them.
func AreForwarded(list []byte) bool {
	pk := packets.Packet{FixedHeader: packets.FixedHeader{Type: packets.Publish}}
	_, err := decodeProperties(&pk, append(binary.AppendUvarint(nil, uint64(len(list))), list...))
	return err == nil && !pk.Properties.TopicAliasFlag && pk.Properties.MessageExpiryInterval == 0
}
