package waiting

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A trigger causes the awaited message, once the wait is armed.
type trigger struct {
	topic       string
	payload     string
	payloadFile string
	retain      bool
	command     childCommand
}

func (t *trigger) register(flags *pflag.FlagSet) {
	flags.StringVar(&t.topic, "publish", "", "once armed, publish on `TOPIC`")
	flags.StringVar(&t.payload, "payload", "", "the `TEXT` to publish")
	flags.StringVar(&t.payloadFile, "payload-file", "", "publish the bytes of `FILE`; - is standard input")
	flags.BoolVar(&t.retain, "retain", false, "publish it as a retained message")
}

func (t *trigger) exists() bool { return t.topic != "" || t.command != nil }

// prepare finds every fault that it can before anything is armed or sent.
func (t *trigger) prepare(cmd *cobra.Command, parser wire.Parser, terms *wire.Terms) error {
	hint := ""
	if terms.Durable {
		hint = "\nTo collect a wait that an earlier run armed, leave out --publish with its flags, and COMMAND."
	}
	if t.command != nil {
		if err := t.command.check(); err != nil {
			return fmt.Errorf("%w%s", err, hint)
		}
	}
	text, file := cmd.Flags().Changed("payload"), t.payloadFile != ""
	switch {
	case t.topic == "" && t.retain:
		return exit.UsageError("--retain goes with --publish; to count a stored message, use --retained")
	case t.topic == "" && !text && !file:
		return nil
	case t.topic == "" || text == file:
		return exit.UsageError("--publish goes with one of --payload and --payload-file, " +
			"as in: --publish cmnd/pump/POWER --payload ON")
	case file:
		payload, err := input.Read(cmd, "--payload-file", t.payloadFile)
		if errors.Is(err, exit.ErrCancelled) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w%s", err, hint)
		}
		t.payload = string(payload)
	}
	return t.refuseOwnAnswer(parser, terms.Conditions)
}

// refuseOwnAnswer refuses a publish that would pass for the device's answer.
func (t *trigger) refuseOwnAnswer(parser wire.Parser, conditions []wire.Condition) error {
	c, err := class.FromTopic(t.topic)
	if err != nil {
		return exit.UsageError("--publish: %w", err)
	}
	message := wire.Message{Classes: []class.Class{c}, Payload: []byte(t.payload), Plain: true}
	if op, _, _ := parser.Prefix.ParseRequestTopic(t.topic); op == wire.OpPublish {
		publish, fault := parser.Publish(message.Payload)
		if fault != nil {
			return exit.UsageError("--payload: %w", fault)
		}
		message = publish.Message
	} else if !parser.Prefix.IsMessage(t.topic) {
		return nil
	}
	if slices.ContainsFunc(conditions, func(c wire.Condition) bool { return isAnswer(&message, &c) }) {
		return exit.UsageError("--publish %s would itself satisfy this wait, before any device answered.\n"+
			"Name the answer's exact topic, with slashes (dot notation matches all below it too), "+
			"or tell the two apart with --where.", t.topic)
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

// run publishes, and then runs the command to its end.
func (t *trigger) run(ctx context.Context, c *client.Client, cmd *cobra.Command) error {
	if t.topic != "" {
		if err := c.PublishRaw(ctx, t.topic, []byte(t.payload), t.retain); err != nil {
			return err
		}
	}
	if t.command == nil {
		return nil
	}
	return t.command.run(ctx, cmd)
}
