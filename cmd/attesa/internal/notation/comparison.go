package notation

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
)

// A comparison is a TEST of the form PATH SIGN VALUE. The sign may be a word.
type comparison struct{ path, sign, operator, value string }

// signs lists longer ones before their prefixes.
var signs = []struct{ sign, operator string }{
	{"!=", "ne"}, {"<=", "le"}, {">=", "ge"}, {"=", "eq"}, {"<", "lt"}, {">", "gt"},
}

// wordTest finds PATH WORD VALUE, for the operators that have no sign.
var wordTest = regexp.MustCompile(`(?s)^\s*([^=<>]+?)\s+(contains|lacks|bits_set|bits_clear|in|exists)\s+(\S.*?)\s*$`)

func (c comparison) orders() bool {
	return slices.Contains([]string{"lt", "le", "gt", "ge"}, c.operator)
}

// splitComparison reads a TEST. A key may hold a word, as in "power in W>5", so a
// sign after the word is the operator unless the value is JSON.
func splitComparison(text string) (comparison, bool) {
	signed, hasSign := splitAtSign(text)
	if worded, ok := splitAtWord(text); ok && (!hasSign || json.Valid([]byte(worded.value))) {
		return worded, true
	}
	return signed, hasSign
}

func splitAtWord(text string) (comparison, bool) {
	parts := wordTest.FindStringSubmatch(text)
	if parts == nil {
		return comparison{}, false
	}
	return comparison{path: parts[1], sign: " " + parts[2] + " ", operator: parts[2], value: parts[3]}, true
}

func splitAtSign(text string) (c comparison, ok bool) {
	at := max(strings.IndexAny(text, "!=<>"), 0)
	for _, s := range signs {
		if value, found := strings.CutPrefix(text[at:], s.sign); found {
			c = comparison{strings.TrimSpace(text[:at]), s.sign, s.operator, value}
			if c.orders() || strings.HasSuffix(text[:at], " ") {
				c.value = strings.TrimSpace(value)
			}
			return c, true
		}
	}
	return c, false
}

// comparisonAsJSON turns PATH SIGN VALUE into a where object.
func comparisonAsJSON(text string) (string, error) {
	if err := input.CheckText(text); err != nil {
		return "", err
	}
	c, ok := splitComparison(text)
	if !ok {
		return "", errors.New("it has none of =, !=, <, <=, > and >=, " +
			"nor contains, lacks, bits_set, bits_clear, in or exists before a value")
	}
	operand, err := c.operand()
	return "{" + jsonString(c.path) + `:{"` + c.operator + `":` + operand + "}}", err
}

// operand returns the value as JSON. One that is compared for equality is sent as a string: that
// equals a number or boolean that it spells, yet keeps "1.10" apart from "1.1" and "007" from "7".
func (c comparison) operand() (string, error) {
	value, isJSON := c.value, json.Valid([]byte(c.value))
	switch c.operator {
	case "in", "exists", "bits_set", "bits_clear":
		if isJSON {
			return value, nil
		}
		return jsonString(value), nil // a mask such as 0x20; the parser refuses the rest
	case "contains", "lacks":
		if isJSON && strings.ContainsAny(value[:1], "[{") { // lacks ["a","b"] would hold for ["a"]
			return "", errors.New(c.operator + " takes one value; repeat the test for more")
		}
	default:
		if startsWithSign(value) {
			return "", errors.New("the signs are =, !=, <, <=, > and >=; " +
				"put a value that starts with one in double quotes")
		}
	}
	switch {
	case c.orders() && isNumber(asJSONNumber(value)):
		return asJSONNumber(value), nil
	case c.orders():
		return "", errors.New(c.sign + " takes a number, such as 5, -0.5 or 1e3")
	case isJSON && strings.HasPrefix(value, `"`):
		return value, nil
	}
	return jsonString(value), nil
}

// startsWithSign catches the rest of ==, => and <>.
func startsWithSign(value string) bool {
	return strings.HasPrefix(value, "=") || strings.IndexAny(value, "<>") == 0 && isNumber(strings.TrimSpace(value[1:]))
}

var looseNumber = regexp.MustCompile(`^(?:\+|(-))?0*(\d*)(?:\.|(\.\d+))?$`)

// asJSONNumber respells the numbers that JSON does not allow: .5, 5., +5 and 05.
func asJSONNumber(text string) string {
	parts := looseNumber.FindStringSubmatch(text)
	if parts == nil || !strings.ContainsAny(text, "0123456789") {
		return text
	}
	return parts[1] + cmp.Or(parts[2], "0") + parts[3]
}
