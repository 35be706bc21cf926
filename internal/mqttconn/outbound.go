package mqttconn

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// maxUnwritten is how much may wait for the network before senders wait too.
const maxUnwritten = 256 << 10

// outbound gathers paho's packets while the network is busy, and writes them together.
type outbound struct {
	socket *socket
	atQoS0 atomic.Int64 // messages so far

	mu      sync.Mutex
	filled  *sync.Cond // for run
	freed   *sync.Cond // for senders, and for whoever waits them out
	packets []byte
	senders int // who are inside paho
	stopped bool
	closed  bool
}

func newOutbound(s *socket) *outbound {
	out := &outbound{socket: s}
	out.filled, out.freed = sync.NewCond(&out.mu), sync.NewCond(&out.mu)
	return out
}

// admit waits for room. It reports false if ctx has ended, or the connection is
// ending. Otherwise the caller hands paho one packet, and calls leave.
func (out *outbound) admit(ctx context.Context) bool {
	out.mu.Lock()
	defer out.mu.Unlock()
	if len(out.packets) > maxUnwritten {
		defer context.AfterFunc(ctx, out.wakeSenders)()
	}
	for len(out.packets) > maxUnwritten && !out.stopped && ctx.Err() == nil {
		out.freed.Wait()
	}
	if out.stopped || ctx.Err() != nil || out.socket.owner.ctx.Err() != nil {
		return false
	}
	out.senders++
	return true
}

func (out *outbound) wakeSenders() {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.freed.Broadcast()
}

func (out *outbound) leave() {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.senders--
	if out.stopped {
		out.freed.Broadcast()
	}
}

// stopAdmitting returns once no sender is inside paho.
func (out *outbound) stopAdmitting() {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.stopped = true
	out.freed.Broadcast()
	for out.senders > 0 {
		out.freed.Wait()
	}
}

// add queues a whole packet, or several PUBACKs. A ping follows a large one, to show when it has arrived.
func (out *outbound) add(packet []byte) {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.closed {
		return
	}
	out.packets = append(out.packets, packet...)
	if packet[0]>>4 == packets.Publish && packet[0]>>1&3 == 0 {
		out.atQoS0.Add(1)
	}
	switch {
	case packet[0]>>4 == packets.Pingreq:
		out.socket.pings.sent(0, out.atQoS0.Load())
	case packet[0]>>4 == packets.Publish && len(packet) > largePacket:
		out.packets = append(out.packets, pingreq...)
		out.socket.pings.sent(len(packet), out.atQoS0.Load())
	}
	out.filled.Signal()
}

// close has run end after what is queued.
func (out *outbound) close() {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.stopped, out.closed = true, true
	out.filled.Signal()
	out.freed.Broadcast()
}

func (out *outbound) run() {
	defer close(out.socket.flushed)
	defer out.close()
	var batch []byte
	for {
		batch = out.swap(batch)
		if len(batch) == 0 {
			return
		}
		if _, err := out.socket.Conn.Write(batch); err != nil {
			return // reading fails too, after what has arrived
		}
	}
}

// swap waits for packets, and takes a written batch's memory in return.
func (out *outbound) swap(written []byte) []byte {
	if cap(written) > bufferSize {
		written = nil
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	for len(out.packets) == 0 && !out.closed {
		out.filled.Wait()
	}
	batch := out.packets
	out.packets = written[:0]
	out.freed.Broadcast()
	return batch
}
