package main

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/internal/duration"
)

// refuseEmpty catches --id "$ID" with ID unset, which would pass for no flag.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flag := flags.Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return usageError("--%s is empty; is a shell variable unset?", name)
		}
	}
	return nil
}

// checkText refuses arguments that would silently never match.
func checkText(args ...string) error {
	for _, arg := range args {
		switch {
		case !utf8.ValidString(arg):
			return usageError("%q is not UTF-8 text; check the encoding of your script or terminal", arg)
		case strings.HasSuffix(arg, "\r"):
			return usageError("%q ends in a carriage return; save your script with Unix line endings", arg)
		}
	}
	return nil
}

// A durationFlag reads what a request's timeout does: 90s, 2d, or 90.
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	parsed, err := duration.Parse(text)
	*d = durationFlag(parsed)
	return err
}

func (d *durationFlag) String() string {
	if *d == 0 {
		return ""
	}
	return duration.Format(time.Duration(*d))
}

func (*durationFlag) Type() string { return "DURATION" }
