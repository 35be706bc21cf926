package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// call sends a request that has one answer, and returns that unless it is a
// rejection. The answer has a topic to itself, which leaves id to the request.
func (l *link) call(ctx context.Context, op wire.Op, request fields) ([]byte, error) {
	topic := l.replyTo + "/" + strconv.FormatUint(l.calls.Add(1), 10)
	var answer []byte
	answered := make(chan struct{})
	defer l.listen(route{topic: topic}, func(payload []byte) {
		if !queue.IsClosed(answered) { // QoS 1 may deliver twice
			answer = payload
			close(answered)
		}
	})()

	err := l.ask(ctx, op, request, topic, answered)
	if !queue.IsClosed(answered) { // an answer counts even if the link ended right after it
		return nil, err
	}
	if status := statusOf(answer); status == wire.Rejected || status == wire.Interrupted {
		_, err = decodeReply(answer)
		return nil, err
	}
	return answer, nil
}

// ask sends a request, and gives the waiter its time to answer.
func (l *link) ask(ctx context.Context, op wire.Op, request fields, replyTo string, answered <-chan struct{}) error {
	request["reply_to"] = quote(replyTo)
	if err := l.publish(ctx, l.prefix.RequestTopic(op, l.user), request.encode(), false); err != nil {
		return err
	}
	asked := time.Now()
	_, err := awaitAnswer(ctx, l, answered)
	if errors.Is(err, errNoAnswer) && !l.showedLifeSince(asked) {
		l.moveOn()
	}
	return err
}

func awaitAnswer[T any](ctx context.Context, l *link, answers <-chan T) (none T, err error) {
	select {
	case answer := <-answers:
		return answer, nil
	case <-time.After(l.answer):
		return none, errNoAnswer
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case <-l.ctx.Done():
		return none, context.Cause(l.ctx)
	}
}

var errNoAnswer = fmt.Errorf("%w, or it cannot be reached: the request got no answer; "+
	"check the user name, and the broker's access rules for the request and reply topics", ErrNoWaiter)
