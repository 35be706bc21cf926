package client

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Session is a follow that outlives its reader: the [Queue] of its name, with one
// worker of that name too. Whoever opens it next goes on from the oldest match that
// was not acknowledged, in place of any earlier reader. It is for one goroutine at a time.
//
// It lasts until [Client.EndSession], or the service's limits.session_expiry with no reader.
type Session struct {
	worker  *Worker
	resumed bool

	current *Job // the match that is not yet acknowledged
	failure error
}

var (
	errGap = interrupted("matches may be missing here, as after a full queue or time in which " +
		"the waiter could not hear; the session goes on from now")
	errTakenOver = interrupted("another process took over the session, or it was ended")
)

// OpenSession starts or resumes a session, and returns once it collects. The context
// bounds only this call. The request's Timeout ends only this reader, and the rest
// must be the same each time.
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
	delete(f, "follow")
	if err := checkSessionName(name); err != nil {
		return nil, err
	}
	s := &Session{}
	s.resumed, err = c.hasQueue(ctx, name)
	if err != nil {
		return nil, err
	}
	s.worker, err = c.openQueue(ctx, Queue{Name: name, Worker: name}, f)
	if err != nil {
		return nil, err
	}
	s.resumed = s.resumed || s.worker.earlier != nil
	return s, nil
}

// EndSession ends a session and deletes the matches that it holds. It reports whether there was one.
func (c *Client) EndSession(ctx context.Context, name string) (cancelled bool, err error) {
	if err := checkSessionName(name); err != nil {
		return false, err
	}
	if err := c.forgetMQTTQueue(ctx, name); err != nil {
		return false, err
	}
	return c.EndQueue(ctx, name)
}

func checkSessionName(name string) error {
	if name == "" || len(name) > wire.MaxIDLength || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, unicode.IsControl) {
		return reject(wire.BadRequest, "a session's name is UTF-8 text of 1 to %d bytes, with no control character",
			wire.MaxIDLength)
	}
	return nil
}

// Next returns the oldest match that has not been acknowledged. If ctx ends
// first it returns the cause, and the session goes on.
//
// Any other error is final for this Session. [ErrInterrupted] says that another
// reader took over, or that matches may be missing at this point; open the session
// again to go on. [ErrCancelled] says that the session was ended.
func (s *Session) Next(ctx context.Context) (Reply, error) {
	switch {
	case s.failure != nil:
		return Reply{}, s.failure
	case s.current != nil:
		return s.current.Reply, nil
	}
	next := s.worker.Next
	if s.worker.earlier != nil {
		next = s.worker.nextEarlier
	}
	job, err := next(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return Reply{}, err
	case errors.Is(err, ErrCancelled):
		s.failure = s.explainCancel(context.WithoutCancel(ctx))
	case err != nil:
		s.failure = err
	case job.Gap && job.Attempt == 1: // the next reader gets this match, as its second attempt
		job.end(errReleased)
		s.failure = errGap
	default:
		s.current = job
		return job.Reply, nil
	}
	return Reply{}, s.failure
}

// explainCancel tells a reader that was displaced from one whose session has ended.
func (s *Session) explainCancel(ctx context.Context) error {
	if exists, err := s.worker.client.hasQueue(ctx, s.worker.request.get("queue").Content()); err == nil && !exists {
		return ErrCancelled
	}
	return errTakenOver
}

// Ack says that the match which Next returned has been dealt with, and returns once
// that is stored. If the process ends before then, the next reader gets it again.
func (s *Session) Ack() error {
	job := s.current
	if job == nil {
		return nil
	}
	s.current = nil
	ctx, cancel := context.WithTimeoutCause(context.Background(), s.worker.client.ack,
		interrupted("the waiter could not be told that match %d is done, so it may come again", job.Seq))
	defer cancel()
	s.failure = job.Release(ctx)
	if errors.Is(s.failure, ErrNotHeld) {
		s.failure = errTakenOver
	}
	return s.failure
}

// Resumed reports whether the session was there already. If one that the caller
// expected was not, it has expired and matches may have been missed.
func (s *Session) Resumed() bool { return s.resumed }

// Deadline is as [Wait.Deadline].
func (s *Session) Deadline() (time.Time, bool) { return s.worker.Deadline() }

// Close stops reading. The session goes on, and its matches queue up.
func (s *Session) Close() {
	s.worker.Close()
	if s.current != nil {
		s.current.end(errReleased) // it stays with the worker's name, and so first in line
	}
}
