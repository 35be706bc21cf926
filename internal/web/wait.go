package web

import (
	"crypto/rand"
	"errors"
	"net/http"
	"os"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// wait is a requester for as long as the request is open. When it leaves, the
// waiter drops a wait that is not durable, unless another request has resumed it.
func (s *Server) wait(x *exchange) {
	body, release, ok := s.uploads.read(x) // which may carry messages
	if !ok {
		return
	}
	defer release()
	if limit := x.config.Limits.MaxRequestSize; x.parser().SizeOfWait(body) > limit {
		x.tooLarge(limit, "max_request_size")
		return
	}
	if !x.accepts(wire.Envelope{}, checkJSON(body, `{"message_class":"wkf.order","timeout":"30s"}`)) {
		return
	}
	parser := x.parser()
	parser.ExplainByDefault = true // no HTTP client has a small device's buffer
	wait, fault := parser.Wait(body)
	if !x.accepts(wait.Envelope, fault) {
		return
	}
	topic := x.config.Waiter.Prefix.ReplyTopic(x.user, "http", rand.Text())
	if wait.ID != "" {
		topic = x.config.Waiter.Prefix.ReplyTopicForID(x.user, wait.ID)
	}
	open, fault := s.openWaits.join(topic, &wait)
	if !x.accepts(wait.Envelope, fault) {
		return
	}
	defer s.openWaits.leave(topic, open)

	in := newInbox(open, &s.backlog, &x.config.Limits)
	defer in.discard()
	client := s.waiter.NewClient(x.user, "")
	defer s.waiter.Listen(x.user, topic, in.hear)()
	defer s.waiter.SetPresence(client, link.Gone)

	// A failed write of the outcome is tried again, and the outcome then sent.
	request := link.Request{Op: wire.OpWait, Payload: body, Wait: &wait, ResponseTopic: topic}
	answer, _ := s.waiter.Call(client, request)
	x.conn.handedOver()
	wait.Send = nil // it may be large, and the wait long
	release()
	if answer.Status != "" {
		x.reply(answer)
	} else if err := s.relay(x, &wait, in); errors.Is(err, os.ErrDeadlineExceeded) {
		x.stats.Drops[stats.SlowReader].Add(1)
		s.log.Warn("closed an HTTP connection that reads nothing", "from", x.RemoteAddr, "user", x.user, "id", wait.ID)
	}
}

// relay writes a wait's replies until the last, or until the client hangs up.
func (s *Server) relay(x *exchange, wait *wire.Wait, in *inbox) error {
	owesArmed := wait.Ack
	streams := wait.Ack || wait.Follow
	begun := false
	begin := func(code int) {
		if begun {
			return
		}
		begun = true
		if streams && code == http.StatusOK {
			x.response.Header().Set("X-Accel-Buffering", "no") // or nginx holds the lines back
			x.begin(code, "application/x-ndjson")
		} else {
			x.begin(code, "application/json")
		}
	}
	for {
		if wait.Follow && !wait.Ack && in.empty() {
			begin(http.StatusOK) // so that a quiet stream shows that it is open
		}
		if begun && in.empty() {
			x.allowWriting()
			if err := x.control.Flush(); err != nil {
				return err
			}
		}
		r, ok := s.next(x, wait, in)
		if !ok {
			return nil
		}
		if r.armed {
			if !owesArmed { // it answers another request for the same wait
				continue
			}
			owesArmed = false
		}
		begin(r.code)
		if err := x.writeLine(r.payload); err != nil || r.last {
			return err
		}
	}
}

// next waits for a reply. It makes one up if the request must end before the
// wait does, and reports false if the client has hung up.
func (s *Server) next(x *exchange, wait *wire.Wait, in *inbox) (reply, bool) {
	for {
		now, policy := s.settings.Load(), s.waiter.Settings().Access
		if !x.holds(policy) {
			r := wire.Reply{
				ID:     wait.ID,
				Status: wire.Rejected,
				Error: wire.Errorf(wire.NotAuthorized,
					"the user's password has changed, or the user is no longer listed"),
			}
			return newReply(r.Encode(nil, wait.MaxReply), &r), true
		}
		if r, ok := in.take(); ok {
			if policy.Rights(x.user).MayRead(r.sources) {
				return r, true
			}
			x.stats.Drops[stats.GrantWithdrawn].Add(1)
			if r.withhold() {
				return r, true
			}
			continue
		}
		select {
		case <-in.wake:
		case <-now.replaced:
		case <-x.Context().Done():
			return reply{}, false
		case <-s.closing.Done():
			if in.empty() {
				r := wire.Reply{ID: wait.ID, Status: wire.Interrupted}
				if wait.Durable {
					r = wire.Interruption(wait.ID,
						"the service is stopping; the wait goes on, so send the request again")
				}
				return newReply(r.Encode(nil, wait.MaxReply), &r), true
			}
		}
	}
}
