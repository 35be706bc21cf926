package input

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/internal/base/duration"
)

// RefuseEmpty catches --id "$ID" with ID unset, which would pass for no flag.
func RefuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		flag := flags.Lookup(name)
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if flag.Changed && slices.ContainsFunc(values, func(v string) bool { return strings.TrimSpace(v) == "" }) {
			return exit.UsageError("--%s is empty; is a shell variable unset?", name)
		}
	}
	return nil
}

// CheckText refuses arguments that would silently never match.
func CheckText(args ...string) error {
	for _, arg := range args {
		switch {
		case !utf8.ValidString(arg):
			return exit.UsageError("%q is not UTF-8 text; check the encoding of your script or terminal", arg)
		case strings.HasSuffix(arg, "\r"):
			return exit.UsageError("%q ends in a carriage return; save your script with Unix line endings", arg)
		}
	}
	return nil
}

// A Duration reads what a request's timeout does: 90s, 2d, or 90.
type Duration time.Duration

// Set reads the flag's value.
func (d *Duration) Set(text string) error {
	parsed, err := duration.Parse(text)
	*d = Duration(parsed)
	return err
}

func (d *Duration) String() string {
	if *d == 0 {
		return ""
	}
	return duration.Format(time.Duration(*d))
}

// Type names the value in the help.
func (*Duration) Type() string { return "DURATION" }
