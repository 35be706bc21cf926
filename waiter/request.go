package waiter

import (
	"bytes"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// A request is one being handled, under the settings of that moment.
type request struct {
	link.Request
	client   *table.Client
	settings *Settings
	rights   *access.Rights
	id       string
	to       link.Address // without a Topic until one has proved usable
	result   *wire.Reply  // where Call wants the answer
	outgoing *outgoing    // of a wait that has publish
}

func (w *Waiter) newRequest(c link.Requester, in link.Request) request {
	settings := w.Settings()
	return request{
		Request:  in,
		client:   clientOf(c),
		settings: settings,
		rights:   settings.Access.Rights(c.User()).For(c.ID()),
	}
}

// detach lets r outlast the call that brought it.
func (r *request) detach() {
	r.Payload, r.Correlation, r.ResponseTopic = bytes.Clone(r.Payload),
		bytes.Clone(r.Correlation), strings.Clone(r.ResponseTopic)
	r.to = ownAddress(r.to)
}

func ownAddress(to link.Address) link.Address {
	to.Topic, to.Correlation = strings.Clone(to.Topic), bytes.Clone(to.Correlation)
	return to
}

// answerable reports whether an answer can reach the requester.
func (r *request) answerable() bool { return r.result != nil || r.to.Topic != "" }

// Handle acts on a request, and answers it on its reply topic. A wait on the
// embedded broker is armed when Handle, and then the receipt's Rest, returns.
func (w *Waiter) Handle(c link.Requester, in link.Request) link.Receipt {
	r := w.newRequest(c, in)
	return w.handle(&r)
}

// Call is Handle for a requester in this process. It returns the request's
// answer once what that did is on disk, or the reason why it is not. A wait
// that is accepted has no answer: its replies go to those who [Waiter.Listen].
func (w *Waiter) Call(c link.Requester, in link.Request) (answer wire.Reply, err error) {
	leased, ok := w.broker.(link.Leased)
	if !ok {
		return w.call(c, in)
	}
	failure := leased.BeforeCall(in.Op)
	if failure == nil {
		answer, err = w.call(c, in)
		failure = leased.AfterCall(in.Op)
	}
	if failure != nil {
		return wire.Interruption(wire.SalvageEnvelope(in.Payload).ID, failure.Error()), nil
	}
	return answer, err
}

func (w *Waiter) call(c link.Requester, in link.Request) (answer wire.Reply, err error) {
	r := w.newRequest(c, in)
	r.result = new(wire.Reply)
	receipt := w.handle(&r)
	w.broker.Flush()
	receipt.Pace(caller(c.User()), true)
	err = receipt.Complete()
	return *r.result, err
}

// A caller is a user as the [link.Publisher] of all its calls.
type caller string

func (c caller) Describe() []any { return []any{"user", string(c)} }

func (w *Waiter) handle(r *request) link.Receipt {
	switch r.Op {
	case wire.OpWait:
		return w.handleWait(r)
	case wire.OpCancel:
		return w.handleCancel(r)
	case wire.OpPublish:
		return w.handlePublish(r)
	case wire.OpRenew:
		return w.handleRenew(r)
	case wire.OpRelease:
		return w.handleRelease(r)
	case wire.OpList:
		return w.handleList(r)
	case wire.OpExplain:
		return w.handleExplain(r)
	case wire.OpTopics:
		return w.handleTopics(r)
	case wire.OpClients:
		return w.handleClients(r)
	case wire.OpDisconnect:
		return w.handleDisconnect(r)
	default:
		return w.reject(r, r.open(wire.Envelope{}, wire.Errorf(wire.Unsupported, "%s is not supported", r.Op), true))
	}
}

// open finds where the request is to be answered. It returns the first fault of
// the request: the parser's, or one in the reply topic.
func (r *request) open(e wire.Envelope, parseErr *wire.Error, needsReply bool) *wire.Error {
	if parseErr != nil {
		e = wire.SalvageEnvelope(r.Payload)
	}
	r.id = e.ID
	topic, prefix := r.ResponseTopic, r.settings.Prefix
	if topic == "" {
		topic = e.ReplyTo
	}
	var err *wire.Error
	switch {
	case topic != "":
		err = r.checkReplyTopic(topic, false)
		if err == nil {
			r.to = link.Address{
				Topic: topic, Correlation: r.Correlation, MaxReply: e.MaxReply,
				User: r.client.User(), ClientID: r.client.ID(),
			}
		}
	case needsReply:
		err = wire.Errorf(wire.BadRequest, `say where to answer, as in "reply_to":"%s", or set a Response Topic`,
			prefix.ReplyTopic(r.client.User(), "me"))
	}
	switch {
	case parseErr != nil:
		return parseErr
	case err == nil && e.ReplyTo != "" && e.ReplyTo != topic:
		return wire.Errorf(wire.BadRequest, "reply_to and the Response Topic differ; give one of them")
	default:
		return err
	}
}

// checkReplyTopic requires a reply topic: the user's own, or with anyones, any.
func (r *request) checkReplyTopic(topic string, anyones bool) *wire.Error {
	prefix := r.settings.Prefix
	if err := r.settings.Limits.CheckTopic(topic); err != nil {
		return wire.Errorf(wire.Limit, "reply topic: %v", err)
	}
	if _, err := class.FromTopic(topic); err != nil {
		return wire.Errorf(wire.BadRequest, "reply %v", err)
	}
	if _, ok := prefix.ReplyOwner(topic); !ok {
		return wire.Errorf(wire.BadRequest, "reply topic %q must be under %s",
			topic, prefix.ReplyTopic(r.client.User(), ""))
	}
	if !anyones && !r.rights.OwnsReplyTopic(topic) {
		return wire.Errorf(wire.NotAuthorized, "this user's reply topics are %s and below, not %q",
			prefix.ReplyTopic(r.client.User()), topic)
	}
	return nil
}

func rejection(err *wire.Error) wire.Reply { return wire.Reply{Status: wire.Rejected, Error: err} }

// reject answers on the request's reply topic or, if it has none that is
// usable, on the errors topic, in the log and through the receipt.
func (w *Waiter) reject(r *request, err *wire.Error) link.Receipt {
	w.stats.Refusals[stats.Request].Add(1)
	reply := rejection(err)
	reply.ID = r.id
	if r.answerable() {
		w.log.Debug("rejected a request",
			"request", r.Op, "reply_to", r.to.Topic, "code", err.Code, "reason", err.Message)
		if err.Code == wire.NotAuthorized { // without an answer, the broker lists it as a refused publish
			who := stats.Party{User: r.client.User(), ClientID: r.client.ID(), LoggedIn: true}
			w.stats.Remember(stats.Request, who, err.Message)
		}
		var receipt link.Receipt
		if r.Op == wire.OpPublish {
			w.answerInTurn(r, &receipt, reply)
		} else {
			receipt = w.answer(r, reply, nil)
		}
		return receipt
	}
	w.log.Warn("rejected a request that has no usable reply topic",
		"request", r.Op, "user", r.client.User(), "code", err.Code, "reason", err.Message)
	receipt := link.Receipt{Refusal: link.Rejection(err, true)}
	w.sending.Lock()
	defer w.sending.Unlock()
	w.broker.Send(link.Address{Topic: r.settings.Prefix.ErrorsTopic()}, &reply, &receipt)
	return receipt
}

// Refuse rejects a publish under the prefix that a broker cannot take as a
// request from c, in the way that Handle would.
func (w *Waiter) Refuse(c link.Requester, in link.Request, err *wire.Error) link.Receipt {
	r := w.newRequest(c, in)
	return w.reject(&r, r.open(wire.Envelope{}, err, false))
}
