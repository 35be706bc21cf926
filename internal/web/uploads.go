package web

import (
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// smallBody is the size up to which a message is free, so that a crowd of large
// ones cannot keep it out.
const smallBody = 64 << 10

// uploads bound the memory of large messages on their way in.
type uploads struct {
	bytes atomic.Int64 // set aside for those that are being read
	// publishing lets in one at a time, since a message is copied several times
	// on its way to the waits.
	publishing sync.Mutex
}

// receive reads a message's body and hands it to publish, or else answers why not.
func (u *uploads) receive(x *exchange, publish func(body []byte) wire.Reply) {
	if body, release, ok := u.read(x); ok {
		defer release()
		x.reply(u.inTurn(body, publish))
	}
}

// read returns a body that may fill a packet, or else answers why not. It counts
// until release is first called.
func (u *uploads) read(x *exchange) (body []byte, release func(), ok bool) {
	room, limit := roomFor(x), x.config.Limits.MaxQueuedBytes
	total := u.bytes.Add(room)
	if room > 0 && total > max(room, int64(limit)) {
		u.bytes.Add(-room)
		x.reject(wire.Errorf(wire.Limit,
			"large messages that are still arriving fill limits.max_queued_bytes (%s); try again", limit))
		return nil, nil, false
	}
	release = sync.OnceFunc(func() { u.bytes.Add(-room) })
	body, ok = x.body(x.config.Limits.MaxPacketSize, "max_packet_size")
	if !ok {
		release()
	}
	return body, release, ok
}

func (u *uploads) inTurn(body []byte, publish func([]byte) wire.Reply) wire.Reply {
	if len(body) > smallBody {
		u.publishing.Lock()
		defer u.publishing.Unlock()
	}
	return publish(body)
}

// roomFor returns what a message's body counts against limits.max_queued_bytes.
func roomFor(x *exchange) int64 {
	switch largest := int64(x.config.Limits.MaxPacketSize); {
	case x.ContentLength < 0:
		return largest
	case x.ContentLength <= smallBody, x.ContentLength > largest: // the latter is never kept
		return 0
	}
	return x.ContentLength
}
