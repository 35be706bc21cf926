package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/duration"
	"github.com/attesa-mqtt/attesa/internal/jsontext"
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

// parseObject reads a JSON object that somebody typed, or says what is wrong with it.
func parseObject(text string) (gjson.Result, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	object, err := jsontext.Parse(text)
	if err != nil {
		return object, cmp.Or(json.Unmarshal([]byte(text), new(json.RawMessage)), err)
	}
	if !object.IsObject() {
		return object, errors.New("it is not an object")
	}
	return object, nil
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
