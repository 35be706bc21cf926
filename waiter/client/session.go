package client

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Session is a follow that outlives its reader. Its matches stay at the broker
// until they are acknowledged, and whoever opens the same name next goes on from
// there, in place of any earlier reader. It is for one goroutine at a time.
//
// It lasts until its Timeout, a cancel with its name as the id,
// [Client.EndSession], or the broker's limits.session_expiry.
type Session struct {
	client   *Client
	name     string
	replyTo  string
	request  fields
	conn     *sessionConn
	deadline time.Time

	seq     uint64                 // of the last match, or 0 before the first
	current *packets.PublishPacket // the match that is not yet acknowledged
	outcome []byte
	failure error
}

// OpenSession starts or resumes a session, and returns once its follow is armed.
// The context bounds only this call. It sets the request's ID and Follow, and
// the rest must be the same each time. It needs the embedded broker.
func (c *Client) OpenSession(ctx context.Context, name string, r Request) (*Session, error) {
	request, err := r.encode()
	if err != nil {
		return nil, err
	}
	return c.OpenSessionJSON(ctx, name, request)
}

// OpenSessionJSON is [Client.OpenSession] for a request in the protocol's own JSON.
func (c *Client) OpenSessionJSON(ctx context.Context, name string, request []byte) (*Session, error) {
	f, err := parseFields(request)
	if err != nil {
		return nil, err
	}
	if id := f.get("id"); !id.IsNull() && id.Content() != name {
		return nil, reject(wire.BadRequest, "leave out id; a session's name is its id")
	}
	if err := c.checkSession(ctx, name); err != nil {
		return nil, err
	}
	s := &Session{client: c, name: name, replyTo: c.prefix.ReplyTopicForID(c.user, name), request: f}
	f["id"], f["reply_to"], f["follow"], f["ack"] = quote(name), quote(s.replyTo), jsonTrue, jsonTrue
	f.explainByDefault()

	s.conn, err = c.dialSession(ctx, c.sessionClientID(name), false)
	if err != nil {
		return nil, err
	}
	if err := s.begin(ctx); err != nil {
		s.Close()
		if !s.Resumed() && isRejection(err) {
			_ = c.forgetSession(ctx, name) // at worst an empty session stays until it expires
		}
		return nil, err
	}
	return s, nil
}

// EndSession cancels a session's follow and deletes the matches that it holds.
// It reports whether the follow was still going on.
func (c *Client) EndSession(ctx context.Context, name string) (cancelled bool, err error) {
	if err := c.checkSession(ctx, name); err != nil {
		return false, err
	}
	n, err := c.Cancel(ctx, c.prefix.ReplyTopicForID(c.user, name), "") // with no id, it spares a durable wait
	if err != nil {
		return false, err
	}
	return n > 0, c.forgetSession(ctx, name)
}

func (c *Client) checkSession(ctx context.Context, name string) error {
	if name == "" || len(name) > wire.MaxIDLength || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, unicode.IsControl) {
		return reject(wire.BadRequest, "a session's name is UTF-8 text of 1 to %d bytes, with no control character",
			wire.MaxIDLength)
	}
	l, err := c.reachWaiter(ctx)
	if err == nil && l.presence.Mode != wire.Embedded {
		return reject(wire.Unsupported, "a session needs the embedded broker; "+
			"on another, any user could take its client id and read its queue")
	}
	return err
}

// sessionClientID has the user in it, because a broker without users does not keep them apart.
func (s *settings) sessionClientID(name string) string {
	return "attesa-session/" + cmp.Or(s.user, "+") + "/" + name
}

func (c *Client) forgetSession(ctx context.Context, name string) error {
	conn, err := c.dialSession(ctx, c.sessionClientID(name), true)
	if err == nil {
		conn.close()
	}
	return err
}

// begin arms the follow. It takes a new session's first armed out of the queue,
// where any other that is not resumed then marks a gap.
func (s *Session) begin(ctx context.Context) error {
	if err := s.conn.subscribe(s.replyTo); err != nil {
		return err
	}
	if _, err := s.arm(ctx); err != nil || s.Resumed() {
		return err
	}
	first, err := s.conn.next(ctx)
	if err != nil {
		return err
	}
	return s.conn.acknowledge(first)
}

// arm sends the request from the session. The session's copy of the answer is
// behind all that it has queued, so the client's own connection listens too.
func (s *Session) arm(ctx context.Context) (armed, error) {
	ctx, release := within(ctx, s.conn.ctx)
	defer release()
	l, err := s.client.reachWaiter(ctx)
	if err != nil {
		return armed{}, err
	}
	answers := make(chan []byte, 1)
	stopListening, free := l.listenIfFree(route{topic: s.replyTo}, func(payload []byte) {
		if status := statusOf(payload); (status == wire.Armed || status == wire.Rejected) && len(answers) == 0 {
			answers <- payload
		}
	})
	if !free {
		return armed{}, reject(wire.IDInUse, "this client already has a pending wait with the id %q", s.name)
	}
	defer stopListening()
	defer l.unsubscribe(s.replyTo)
	if err := l.subscribe(ctx, s.replyTo); err != nil {
		return armed{}, err
	}
	if err := s.conn.publish(l.prefix.RequestTopic(wire.OpWait, l.user), s.request.encode()); err != nil {
		return armed{}, err
	}
	answer, err := awaitAnswer(ctx, l, answers)
	if err == nil && statusOf(answer) == wire.Rejected {
		_, err = decodeReply(answer)
	}
	if err != nil {
		return armed{}, err
	}
	a := readArmed(answer)
	s.deadline = a.deadline
	return a, nil
}

// Resumed reports whether the broker had the session already. If it has none
// that the caller expected, as after limits.session_expiry or a restart without
// data_dir, matches may have been missed: only the caller can know that.
func (s *Session) Resumed() bool { return s.conn.resumed }

// Deadline is as [Wait.Deadline].
func (s *Session) Deadline() (time.Time, bool) { return s.deadline, !s.deadline.IsZero() }

// Close disconnects. The follow goes on, and its matches queue up.
func (s *Session) Close() { s.conn.close() }
