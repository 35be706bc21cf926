package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// mosquittoFlags says what to write in place of a flag of Mosquitto's clients.
var mosquittoFlags = map[string]string{
	"h": "name the broker with --broker HOST[:PORT]",
	"p": "give the port with --broker HOST:PORT",
	"L": "name the broker with --broker URL",
	"u": "give the user with --username NAME",
	"P": "give the password in $ATTESA_PASSWORD or with --password-file FILE, where others cannot see it",
	"t": "give the topic as an argument, as in: attesa wait door/front, or attesa publish --raw door/front open",
	"m": "give the payload as an argument, as in: attesa publish --raw door/front open",
	"f": "publish a file with --raw TOPIC --payload-file FILE",
	"r": "use --retain",
	"C": "use --count N",
	"W": "use --timeout DURATION",
	"q": "leave it out, since the QoS is always 1",
}

// refuseShortFlags takes -h from the help, which exits with 0. Otherwise
// "attesa wait door -h HOST && open-valve" would open the valve.
func refuseShortFlags(root *cobra.Command) {
	root.PersistentFlags().Bool("help", false, "show this help")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		letter := "h"
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
			letter = unknown.GetSpecifiedName()
		} else if !errors.Is(err, pflag.ErrHelp) {
			return err
		}
		// These do not quote the argument, as pflag's message does: it may be -Psecret.
		switch advice := mosquittoFlags[letter]; {
		case advice != "" && cmd.Flags().Lookup("broker") != nil:
			return fmt.Errorf("there is no -%s; %s", letter, advice)
		case letter == "h":
			return errors.New("-h shows the help only when it stands alone")
		default:
			return fmt.Errorf("there is no -%s; put -- before a value that starts with a dash", letter)
		}
	})
}

// spellOutHelp makes -h mean --help where it is all that a command is given.
func spellOutHelp(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...) // given nil, cobra reads os.Args
	if at := slices.Index(args, "-h"); at >= 0 {
		if _, rest, err := root.Find(slices.Concat(args[:at], args[at+1:])); err == nil && len(rest) == 0 {
			args[at] = "--help"
		}
	}
	return args
}
