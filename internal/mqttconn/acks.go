package mqttconn

import (
	"encoding/binary"
	"sync"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// burstStart is how many unhandled messages make a burst.
const burstStart = 4

// earlyAcks acknowledges a burst at QoS 1 as it comes off the network, and then
// leaves out the handler's acknowledgements, which come in the same order.
type earlyAcks struct {
	mu      sync.Mutex
	ids     []uint16 // of the messages that nobody has acknowledged
	ahead   int      // how many before those only the handler has yet to
	stopped bool
}

// StopAckingBursts leaves every further acknowledgement to the handler.
func (c *Conn) StopAckingBursts() {
	a := &c.socket.acks
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
}

// note takes any packet that has arrived.
func (a *earlyAcks) note(packet []byte) {
	const publishAtQoS1, ignoringDupAndRetain = packets.Publish<<4 | 1<<1, 0b1111_0110
	if packet[0]&ignoringDupAndRetain != publishAtQoS1 {
		return
	}
	_, lengthSize := binary.Uvarint(packet[1:])
	body := packet[1+lengthSize:]
	if len(body) < 2 || len(body) < 4+int(binary.BigEndian.Uint16(body)) {
		return // paho ends the connection
	}
	id := binary.BigEndian.Uint16(body[2+int(binary.BigEndian.Uint16(body)):])
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ids = append(a.ids, id)
}

// flush sends the acknowledgements, if there is a burst.
func (a *earlyAcks) flush(out *outbound) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped || len(a.ids) == 0 || a.ahead+len(a.ids) < burstStart {
		return
	}
	acks := make([]byte, 0, 4*len(a.ids))
	for _, id := range a.ids {
		acks = binary.BigEndian.AppendUint16(append(acks, packets.Puback<<4, 2), id)
	}
	out.add(acks)
	a.ahead += len(a.ids)
	a.ids = a.ids[:0]
}

// pass sends the handler's acknowledgement, unless flush has done so.
func (a *earlyAcks) pass(puback []byte, out *outbound) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ahead > 0 {
		a.ahead--
		return
	}
	if len(a.ids) > 0 {
		a.ids = a.ids[1:]
	}
	out.add(puback)
}
