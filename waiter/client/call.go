package client

import (
	"context"
	"fmt"
	"strconv"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// call sends a request that has one answer, and returns that unless it is a
// rejection. The answer has a topic to itself, which leaves id to the request.
func (l *link) call(ctx context.Context, op wire.Op, request fields) ([]byte, error) {
	topic := l.replyTo + "/" + strconv.FormatUint(l.calls.Add(1), 10)
	answers := make(chan []byte, 1)
	defer l.listen(route{topic: topic}, func(payload []byte) { offer(answers, payload) })()

	err := l.request(ctx, op, request, topic)
	if err == nil {
		var answer []byte
		if answer, err = awaitAnswer(ctx, l, answers); err == nil {
			offer(answers, answer)
		}
	}
	if len(answers) == 0 { // an answer counts even if the link ended right after it
		return nil, err
	}
	answer := <-answers
	if status := statusOf(answer); status == wire.Rejected || status == wire.Interrupted {
		_, err = decodeReply(answer)
		return nil, err
	}
	return answer, nil
}

// awaitAnswer gives the waiter its time to answer a request that was just sent.
func awaitAnswer[T any](ctx context.Context, l *link, answers <-chan T) (answer T, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, l.answer, errNoAnswer)
	defer cancel()
	select {
	case answer = <-answers:
		return answer, nil
	case <-ctx.Done():
		return answer, context.Cause(ctx)
	case <-l.ctx.Done():
		return answer, context.Cause(l.ctx)
	}
}

var errNoAnswer = fmt.Errorf("%w, or it cannot be reached: the request got no answer; check the user name, and the broker's access rules for the request and reply topics", ErrNoWaiter)

// offer sends v unless the channel is full.
func offer[T any](ch chan<- T, v T) {
	select {
	case ch <- v:
	default:
	}
}
