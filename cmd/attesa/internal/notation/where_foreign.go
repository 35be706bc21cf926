package notation

import (
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/where"
)

// This file refuses a TEST in another language. It would pass for a test of a
// field with an odd name, and never hold.

// maskedPath finds status&32!=0 and (status & 0x20) == 0, and takes them apart.
var maskedPath = regexp.MustCompile(
	`^[\s(]*([^!=<>&]*[^!=<>&\\\s])\s*&\s*(\d+|0[xX][[:xdigit:]]+|0[bB][01]+)[\s)]*(?:([!=<>]+)\s*(\S*)\s*)?$`)

// refuseForeignTest says how a test of bits, or a JSONPath filter, is written on the command line.
func refuseForeignTest(flag, text string) error {
	c, _ := splitComparison(text)
	parts := maskedPath.FindStringSubmatch(text)
	switch {
	case isObject(text): // the request's parser gives the spelling in JSON
		return nil
	case parts != nil && (c.path == "" || strings.Contains(c.path, "&")):
		return errors.New(`& is no operator; if it is part of a key, write \&.` + "\n" +
			adviceOnBits(flag, parts[1], parts[2], parts[3], parts[4]))
	case strings.Contains(c.path, "?") && where.Path(c.path).CheckSyntax() != nil:
		return fmt.Errorf("a path takes no JSONPath filter.\nUse * for the element, and tests that share it hold "+
			"for the same one, as in: %[1]s 'values.*.id=temp' %[1]s 'values.*.v>80'", flag)
	}
	return nil
}

// adviceOnBits respells PATH & MASK SIGN VALUE, where one test says the same.
func adviceOnBits(flag, path, maskText, sign, valueText string) string {
	mask, maskErr := strconv.ParseUint(maskText, 0, 64)
	value, valueErr := strconv.ParseUint(valueText, 0, 64)
	if maskErr == nil && !strings.HasPrefix(strings.ToLower(maskText), "0x") {
		maskText = strconv.FormatUint(mask, 10)
	}
	set := flag + " " + terminal.ShellWord(path+" bits_set "+maskText)
	unset := flag + " " + terminal.ShellWord(path+" bits_clear "+maskText)

	equals := valueErr == nil && (sign == "=" || sign == "==")
	notZero := sign == "" || valueErr == nil && value == 0 && (sign == "!=" || sign == ">")
	switch {
	case equals && value == 0:
		return "Did you mean " + unset + "?"
	case equals && value == mask, notZero && bits.OnesCount64(mask) == 1:
		return "Did you mean " + set + "?"
	}
	return "For all of those bits set, write " + set + "; for all of them clear, " + unset + "."
}
