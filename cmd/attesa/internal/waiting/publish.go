package waiting

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

type publishFlags struct {
	connect.Flags
	message     client.Message
	raw, retain bool
	payloadFile string
	expires     expiry
}

// NewPublishCommand returns "attesa publish".
func NewPublishCommand() *cobra.Command {
	var f publishFlags
	cmd := &cobra.Command{
		Use:   "publish CLASS [VALUE...] [flags]\n  attesa publish TOPIC PAYLOAD [flags]",
		Short: "Publish a message",
		Long: `Publish a message of class CLASS, in dot notation, whose value is the VALUEs in
order. With a slash in the first argument, or with --raw, make a plain MQTT
publish instead, as a device would.

Inside 'attesa lock' or 'attesa work', nothing is published once the hold has ended.`,
		Example: `  attesa publish wkf.order.approved 42 ok
  attesa publish wkf.order.approved 42 --class site.milan --source-des Orders
  attesa publish freezer.temperature -- -18.5
  attesa publish gw1/status online --retain
  attesa publish cmnd/pump/POWER ON --expires 1m
  attesa publish ota/plug7/image --payload-file firmware.bin`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := input.RefuseEmpty(cmd.Flags(), "payload-file"); err != nil {
				return err
			}
			f.message.Holding, err = inheritedFences()
			if err != nil {
				return err
			}
			if f.raw || len(args) > 0 && strings.Contains(args[0], "/") {
				return f.publishRaw(cmd, args)
			}
			return f.publish(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.message.Classes, "class", nil, "a further `CLASS` of the same message")
	flags.StringVar(&f.message.SourceGUID, "source-guid", "", "the sender's identifier, any `TEXT`")
	flags.StringVar(&f.message.SourceDes, "source-des", "", "the sender's description, any `TEXT`")
	flags.BoolVar(&f.raw, "raw", false, "publish PAYLOAD unchanged on TOPIC, even if that has no slash")
	flags.StringVar(&f.payloadFile, "payload-file", "",
		"with a TOPIC: the bytes of `FILE` are the PAYLOAD; - is standard input")
	flags.BoolVar(&f.retain, "retain", false, "with a TOPIC: have the broker keep it")
	flags.Var(&f.expires, "expires", "with a TOPIC: give it to no device after this long")
	f.Register(flags)
	return cmd
}

func (f *publishFlags) publish(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return exit.UsageError("name the message's class, as in: attesa publish wkf.order.approved 42 ok")
	}
	if f.retain {
		return exit.UsageError("only a plain publish can be retained, " +
			"as in: attesa publish gw1/status online --retain")
	}
	if f.expires != 0 {
		return exit.UsageError("only a plain publish can expire, as in: attesa publish cmnd/pump/POWER ON --expires 1m")
	}
	if f.payloadFile != "" {
		return exit.UsageError("only a plain publish has a payload, " +
			"as in: attesa publish ota/plug7/image --payload-file firmware.bin")
	}
	m := f.message
	m.Classes, m.Value = slices.Concat(args[:1], m.Classes), args[1:]
	for _, name := range m.Classes {
		if _, err := class.Parse(name); err != nil && strings.Contains(name, "/") {
			return exit.UsageError("%w\nTo publish on a topic, use: attesa publish %s PAYLOAD",
				err, terminal.ShellWord(name))
		} else if err != nil {
			return exit.UsageError("%w", err)
		}
	}
	return f.WithClient(cmd.Context(), func(c *client.Client) error {
		matched, err := c.Publish(cmd.Context(), m)
		if err == nil && terminal.Is(cmd.OutOrStdout()) {
			terminal.Note(cmd.ErrOrStderr(), "published; waits matched: %d", matched)
		}
		return err
	})
}

func (f *publishFlags) publishRaw(cmd *cobra.Command, args []string) error {
	wanted := 2
	if f.payloadFile != "" {
		wanted = 1
	}
	if len(args) != wanted {
		return exit.UsageError("a plain publish takes a TOPIC and either one PAYLOAD or --payload-file, " +
			"as in: attesa publish cmnd/pump/POWER ON")
	}
	if f.message.Classes != nil || f.message.SourceGUID != "" || f.message.SourceDes != "" {
		return exit.UsageError("a plain publish has one class and no source; name a CLASS without --raw, " +
			"as in: attesa publish wkf.order 42 --class site.milan")
	}
	if _, err := class.FromTopic(args[0]); err != nil {
		return exit.UsageError("%w", err)
	}
	payload, err := f.payload(cmd, args)
	if err != nil {
		return err
	}
	return f.WithClient(cmd.Context(), func(c *client.Client) error {
		p := client.Publication{Topic: args[0], Payload: payload, Retain: f.retain, Expires: time.Duration(f.expires)}
		return publishAlone(cmd.Context(), c, p, f.message.Holding)
	})
}

func (f *publishFlags) payload(cmd *cobra.Command, args []string) ([]byte, error) {
	if f.payloadFile != "" {
		return input.Read(cmd, "--payload-file", f.payloadFile)
	}
	if args[1] == "-" {
		terminal.Note(cmd.ErrOrStderr(),
			"warning: the payload is a dash. To publish standard input, use --payload-file -")
	}
	return []byte(args[1]), nil
}
