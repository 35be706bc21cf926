package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// A comparison is a TEST of the form PATH SIGN VALUE.
type comparison struct{ path, sign, operator, value string }

// signs lists longer ones before their prefixes.
var signs = []struct{ sign, operator string }{
	{"!=", "ne"}, {"<=", "le"}, {">=", "ge"}, {"=", "eq"}, {"<", "lt"}, {">", "gt"},
}

func (c comparison) orders() bool { return c.operator != "eq" && c.operator != "ne" }

func splitComparison(text string) (c comparison, ok bool) {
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

// comparisonAsJSON turns PATH SIGN VALUE into a where object. An equality's
// value is sent as a string: that equals a number or boolean that it spells, yet
// keeps "1.10" apart from "1.1" and "007" from "7".
func comparisonAsJSON(text string) (string, error) {
	if err := checkText(text); err != nil {
		return "", err
	}
	c, ok := splitComparison(text)
	value := c.value
	if c.orders() {
		value = asJSONNumber(value)
	}
	switch {
	case !ok:
		return "", errors.New("it has none of =, !=, <, <=, > and >=")
	case strings.HasPrefix(value, "=") || strings.IndexAny(value, "<>") == 0 && isNumber(strings.TrimSpace(value[1:])):
		return "", errors.New(`the signs are =, !=, <, <=, > and >=; put a value that starts with one in double quotes`)
	case c.orders() && !isNumber(value):
		return "", errors.New(c.sign + " takes a number, such as 5, -0.5 or 1e3")
	case !c.orders() && (!strings.HasPrefix(value, `"`) || !json.Valid([]byte(value))):
		value = jsonString(value)
	}
	return "{" + jsonString(c.path) + `:{"` + c.operator + `":` + value + "}}", nil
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

func jsonString(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func isNumber(text string) bool {
	return json.Valid([]byte(text)) && gjson.Parse(text).Type == gjson.Number
}
