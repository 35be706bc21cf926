package waiting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A trigger causes the awaited message. Its messages go in the wait's request where
// they can. Otherwise this process publishes them once the wait is armed, before COMMAND.
type trigger struct {
	flags   publicationFlags
	command childCommand

	messages  []client.Publication
	holding   []uint64
	inRequest bool  // the messages are
	ownAnswer error // why this process must not publish them itself, if it must not

	succeeded func(context.Context) error // if set, it follows a run that has
}

func (t *trigger) register(flags *pflag.FlagSet) { t.flags.register(flags) }

// exists reports whether this process has anything to do once the wait is armed.
func (t *trigger) exists() bool { return t.command != nil || t.messages != nil && !t.inRequest }

// prepare finds every fault that it can before anything is armed or sent.
// apart says that the request can carry no messages.
func (t *trigger) prepare(cmd *cobra.Command, parser wire.Parser, terms *wire.Terms, apart bool) (err error) {
	hint := ""
	if terms.Durable {
		hint = "\nTo collect a wait that an earlier run armed, leave out --publish with its flags, and COMMAND."
	}
	if t.command != nil {
		if err := t.command.check(); err != nil {
			return fmt.Errorf("%w%s", err, hint)
		}
	}
	if err := t.flags.check(); err != nil {
		return err
	}
	t.messages, err = t.flags.read(cmd)
	if errors.Is(err, exit.ErrCancelled) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w%s", err, hint)
	}
	t.holding, err = inheritedFences()
	if err != nil {
		return err
	}
	t.inRequest = !apart && !slices.ContainsFunc(t.flags.topics, parser.Prefix.KeepsFromRequests)
	for _, p := range t.messages {
		t.ownAnswer = cmp.Or(t.ownAnswer, refuseOwnAnswer(p, parser, terms.Conditions))
	}
	if t.inRequest {
		return nil
	}
	return t.ownAnswer
}

// arm arms a wait, with the messages in its request unless the waiter cannot publish them.
// given is what the request itself publishes, or nil.
func (t *trigger) arm(ctx context.Context, c *client.Client, request []byte, given *wire.Send) (*client.Wait, error) {
	if given == nil && (t.messages == nil || !t.inRequest) {
		return c.ArmJSON(ctx, request)
	}
	sending, err := t.addTo(request, given)
	if err != nil {
		return nil, err
	}
	w, err := c.ArmJSON(ctx, sending)
	refusal, rejected := errors.AsType[*client.RejectedError](err)
	if !rejected || refusal.Code != string(wire.Unsupported) || given != nil || needsWaiter(t.messages[0], t.holding) {
		return w, err
	}
	if t.ownAnswer != nil {
		return nil, fmt.Errorf("%w\nThe waiter could not publish it instead: %s", t.ownAnswer, refusal.Message)
	}
	t.inRequest = false
	return c.ArmJSON(ctx, request)
}

func (t *trigger) addTo(request []byte, given *wire.Send) ([]byte, error) {
	added := client.Request{Holding: slices.Clone(t.holding)}
	if t.inRequest {
		added.Publish = t.messages
	}
	if given != nil {
		for _, fence := range given.Holding {
			added.Holding = append(added.Holding, uint64(fence))
		}
	}
	return withFlags(notation.MembersOf(request), added)
}

// refuseOwnAnswer refuses a publish that would pass for the device's answer.
func refuseOwnAnswer(p client.Publication, parser wire.Parser, conditions []wire.Condition) error {
	c, _ := class.FromTopic(p.Topic) // the flags have been checked
	message := wire.Message{Classes: []class.Class{c}, Payload: p.Payload, Plain: true}
	if op, _, _ := parser.Prefix.ParseRequestTopic(p.Topic); op == wire.OpPublish {
		publish, fault := parser.Publish(message.Payload)
		if fault != nil {
			return exit.UsageError("--payload: %w", fault)
		}
		message = publish.Message
	} else if !parser.Prefix.IsMessage(p.Topic) {
		return nil
	}
	if slices.ContainsFunc(conditions, func(c wire.Condition) bool { return isAnswer(&message, &c) }) {
		return exit.UsageError("--publish %s would itself satisfy this wait, before any device answered.\n"+
			"Name the answer's exact topic, with slashes (dot notation matches all below it too), "+
			"or tell the two apart with --where.", p.Topic)
	}
	return nil
}

// isAnswer reports whether a message is one that a condition waits for. A silence waits for none.
func isAnswer(m *wire.Message, c *wire.Condition) bool {
	for _, filter := range c.Filters {
		if !slices.ContainsFunc(m.Classes, filter.Matches) {
			return false
		}
	}
	return c.Silent == 0 && c.Where.Hold(&m.Read().Fields)
}

// run publishes what the request did not, and then runs the command to its end.
func (t *trigger) run(ctx context.Context, c *client.Client, cmd *cobra.Command) error {
	for i := 0; i < len(t.messages) && !t.inRequest; i++ {
		if err := publishAlone(ctx, c, t.messages[i], t.holding); err != nil {
			return err
		}
	}
	if t.command != nil {
		if err := t.command.run(ctx, cmd); err != nil {
			return err
		}
	}
	if t.succeeded == nil {
		return nil
	}
	return t.succeeded(ctx)
}
