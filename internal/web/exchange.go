package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// An exchange is one request and its response.
type exchange struct {
	*http.Request
	response http.ResponseWriter
	control  *http.ResponseController
	conn     *conn
	config   *settings
	stats    *stats.Stats
	claimed  string // the listed user that a failed login named
	login
}

func (s *Server) newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	return &exchange{
		Request:  r,
		response: w,
		control:  http.NewResponseController(w),
		conn:     connOf(r),
		config:   s.settings.Load(),
		stats:    s.waiter.Stats(),
	}
}

func (x *exchange) parser() wire.Parser {
	return wire.Parser{Prefix: x.config.Waiter.Prefix, Limits: &x.config.Limits}
}

// A wait may last for days, so deadlines are set for each step, not for the
// whole request. Setting one fails only on a connection that has closed.

func (x *exchange) allowReading() {
	if x.ContentLength != 0 {
		_ = x.control.SetReadDeadline(time.Now().Add(x.config.Limits.StallTimeout))
	}
}

func (x *exchange) allowWriting() {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.config.Limits.StallTimeout))
}

// body reads the request's body, or else answers why not. key names the limit.
func (x *exchange) body(limit limits.Bytes, key string) ([]byte, bool) {
	body, err := x.readAtMost(int64(limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		x.tooLarge(limit, key)
	} else if err != nil {
		x.reject(wire.Errorf(wire.BadRequest, "the body did not arrive whole within limits.stall_timeout (%s)",
			x.config.Limits.StallTimeout))
	} else {
		x.conn.arrived()
	}
	return body, err == nil
}

func (x *exchange) tooLarge(limit limits.Bytes, key string) {
	x.stats.Refusals[stats.Packet].Add(1)
	x.fail(http.StatusRequestEntityTooLarge, wire.Errorf(wire.Limit, "the body is over limits.%s (%s)", key, limit))
}

// readAtMost gives a large body of known length no more memory than it needs,
// and one that is too large none.
func (x *exchange) readAtMost(limit int64) ([]byte, error) {
	switch {
	case x.ContentLength > limit:
		return nil, &http.MaxBytesError{Limit: limit}
	case x.ContentLength > smallBody:
		body := make([]byte, x.ContentLength)
		_, err := io.ReadFull(x.Body, body)
		return body, err
	}
	return io.ReadAll(http.MaxBytesReader(x.response, x.Body, limit))
}

// request reads a body that is a request like example, but not a message.
func (x *exchange) request(example string) ([]byte, bool) {
	body, ok := x.body(x.config.Limits.MaxRequestSize, "max_request_size")
	return body, ok && x.accepts(wire.Envelope{}, checkJSON(body, example))
}

// checkJSON says where a body goes wrong, and spares HTTP's users the parser's
// own example, which has a reply_to.
func checkJSON(body []byte, example string) *wire.Error {
	_, err := jsontext.Parse(string(body))
	if err == nil {
		return nil
	}
	detail := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](detail); ok {
		err = fmt.Errorf("%w (byte %d: %w)", err, syntax.Offset, syntax)
	}
	return wire.Errorf(wire.BadRequest, "the body is %v; send one object, as in %s", err, example)
}

var errReplyTo = wire.Errorf(wire.BadRequest, "over HTTP the response is the reply; leave out reply_to")

// accepts rejects a request that has a fault, or a reply_to.
func (x *exchange) accepts(e wire.Envelope, err *wire.Error) bool {
	if err == nil && e.ReplyTo != "" {
		err = errReplyTo
	}
	if err != nil {
		x.reply(x.rejection(e.ID, err))
	}
	return err == nil
}

// rejection counts a request as refused, and returns its answer.
func (x *exchange) rejection(id string, err *wire.Error) wire.Reply {
	x.stats.Refusals[stats.Request].Add(1)
	return wire.Reply{ID: id, Status: wire.Rejected, Error: err}
}

func (x *exchange) reject(err *wire.Error) { x.accepts(wire.Envelope{}, err) }

func (x *exchange) fail(code int, err *wire.Error) {
	reply := wire.Reply{Status: wire.Rejected, Error: err}
	x.respond(code, reply.Encode(nil, 0))
}

func (x *exchange) reply(r wire.Reply) { x.respond(codeOf(&r), r.Encode(nil, 0)) }

func (x *exchange) done(id string, answer any) {
	x.reply(wire.Reply{ID: id, Status: wire.Done, Body: wire.JSON(answer)})
}

var rejectionCodes = map[wire.Code]int{
	wire.NotAuthorized: http.StatusForbidden,
	wire.Limit:         http.StatusTooManyRequests,
	wire.IDInUse:       http.StatusConflict,
	wire.NotHeld:       http.StatusConflict,
	wire.Unsupported:   http.StatusUnprocessableEntity,
}

// codeOf makes a timeout a success: it is an answer, and clients and proxies
// would take 408 or 504 as leave to send the request again.
func codeOf(r *wire.Reply) int {
	switch r.Status {
	case wire.Rejected:
		return cmp.Or(rejectionCodes[r.Error.Code], http.StatusBadRequest)
	case wire.Interrupted:
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

func (x *exchange) respond(code int, payload wire.Payload) {
	x.begin(code, "application/json")
	_ = x.writeLine(payload) // there is nobody left to tell
}

func (x *exchange) begin(code int, contentType string) {
	x.conn.handedOver()
	if code == http.StatusUnauthorized {
		x.response.Header().Set("WWW-Authenticate", x.challenge())
	}
	x.response.Header().Set("Content-Type", contentType)
	x.response.WriteHeader(code)
	x.allowWriting()
}

// writeLine lets a slow reader take any time, as long as it keeps reading.
func (x *exchange) writeLine(p wire.Payload) error {
	const piece = 32 << 10
	for _, part := range [][]byte{p.Before, p.Shared, p.After, {'\n'}} {
		for chunk := range slices.Chunk(part, piece) {
			x.allowWriting()
			if _, err := x.response.Write(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}
