// Package link is the contract between the waiter and a broker, whichever it is.
package link

import (
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A SendResult is what became of a reply.
type SendResult uint8

// The results, from best to worst.
const (
	Queued  SendResult = iota
	Behind             // queued, but its reader has so much unread that a follow must end
	Unheard            // nobody subscribes to its topic
)

// A Copy is what the ordinary subscribers of a class get of a message that came
// through the publish topic.
type Copy struct {
	Class   class.Class
	Payload wire.Payload
	Holding []wire.Fence // under which it was published
}

// A Broker carries what the waiter sends. The waiter may hold a lock during any
// call, so none may wait for the network or call the waiter.
type Broker interface {
	// Send queues a reply, after those sent before. Calls never overlap.
	// It must not keep reply or to.Correlation. If it stores the reply, it does so
	// in r's batch, and commits that.
	Send(to Address, reply *wire.Reply, r *Receipt) SendResult
	// CannotStore returns why copies of these classes cannot be stored just now, if
	// any would have to be.
	CannotStore(classes []class.Class) error
	// Publish queues one message's copies, and stores them as Send does.
	Publish(copies []Copy, r *Receipt)
	// Flush starts writing whatever is queued. A broker does so by itself after
	// its own calls to the waiter, which lets it batch.
	Flush()
}

// An Embedded broker gives the waiter every message, and knows its subscribers.
type Embedded interface {
	Broker
	EmbeddedSender
	// Audience returns the best presence among the sessions that subscribe to exactly topic.
	// Given a user, only those count that would be sent its replies.
	Audience(topic, user string) Presence
	// Retained calls use with the retained messages that the conditions ask for.
	// Until use returns, no retained message is stored or offered. The waiter
	// holds no lock when it calls this.
	Retained(conditions []wire.Condition, use func(Retained))
}

// A Remote broker gives the waiter only what it subscribes to.
type Remote interface {
	Broker
	RemoteSender
	CatchingUp
	// Subscribe makes messages that can meet a user's conditions arrive until release
	// is called, once. It refuses at once what it can never do. Otherwise it calls
	// ready later, on another goroutine: with the retained messages that the
	// conditions ask for, or with the reason why the broker refused. If messages
	// that the user may receive are lost after that, it calls ready again with the reason.
	Subscribe(
		user string, conditions []wire.Condition, ready func([]wire.Message, *wire.Error),
	) (release func(), err *wire.Error)
	// Lagging reports whether the link is alive, but the broker is slow to answer.
	Lagging() bool
}

// A Request is a publish on one of the request topics. The waiter may read it
// until the receipt's Rest has returned, and keeps nothing of it.
type Request struct {
	Op            wire.Op
	Payload       []byte
	Wait          *wire.Wait // Payload, if its sender has parsed it. The waiter keeps its terms
	ResponseTopic string     // MQTT 5
	Correlation   []byte     // MQTT 5
	QoS           byte
	ReasonCodes   bool // its acknowledgement can refuse it
	Persistent    bool // its client sends it again after a connection that ends without acknowledging it
	Will          bool
	StopWill      bool // it is a will that the service's own stop or crash set off
	// Remember, if set, is called before the request's batch is committed, so that
	// a broker can add its own record of the request.
	Remember func(*Receipt)
}
