// Package where tests the fields of a message's payload.
package where

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Tests are the contents of a request's where object. All must hold.
type Tests []test

type test struct {
	path     Path
	operator string
	operands []Field // several for "in" only
	json     string  // the operand as the request spelled it
}

// Parse reads a where object. The result shares no memory with it.
func Parse(object gjson.Result) (Tests, error) {
	if !object.IsObject() {
		return nil, errors.New(`where must be an object, as in {"contact":false,"ENERGY.Power":{"lt":5}}`)
	}
	var tests Tests
	for key, value := range gjson.Parse(strings.Clone(object.Raw)).ForEach {
		parsed, err := parseTests(Path(key.Str), value)
		if err != nil {
			return nil, fmt.Errorf("where %.80q: %w", key.Str, err)
		}
		tests = append(tests, parsed...)
	}
	// One order for every spelling lets Equal recognise a request sent again.
	slices.SortStableFunc(tests, func(a, b test) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.operator, b.operator))
	})
	return tests, nil
}

func parseTests(path Path, value gjson.Result) (Tests, error) {
	if err := path.check(); err != nil {
		return nil, err
	}
	if !value.IsObject() {
		t, err := parseTest(path, "eq", value)
		return Tests{t}, err
	}
	var tests Tests
	for operator, operand := range value.ForEach {
		t, err := parseTest(path, operator.Str, operand)
		if err != nil {
			return nil, err
		}
		tests = append(tests, t)
	}
	if tests == nil {
		return nil, errors.New(`name an operator, as in {"lt":5}`)
	}
	return tests, nil
}

func parseTest(path Path, operator string, value gjson.Result) (test, error) {
	operand := jsonField(value)
	t := test{path, operator, []Field{operand}, value.Raw}
	switch operator {
	case "eq", "ne", "contains":
		if !operand.scalar() {
			return t, fmt.Errorf(`%s takes a string, number, boolean or null, as in {"%[1]s":"ON"}; for one of several, use {"in":["a","b"]}`, operator)
		}
	case "lt", "le", "gt", "ge":
		if !operand.numeric {
			return t, fmt.Errorf(`%s takes a number, as in {"%[1]s":5}`, operator)
		}
	case "exists":
		if !value.IsBool() {
			return t, errors.New(`exists takes true or false, as in {"exists":true}`)
		}
	case "in":
		t.operands = nil
		for element := range value.Values() {
			t.operands = append(t.operands, jsonField(element))
		}
		if !value.IsArray() || t.operands == nil || slices.ContainsFunc(t.operands, func(f Field) bool { return !f.scalar() }) {
			return t, errors.New(`in takes a list of strings, numbers, booleans or null, as in {"in":["successful","failed"]}`)
		}
	default:
		return t, fmt.Errorf(`unknown operator %.40q; use eq, ne, lt, le, gt, ge, in, contains or exists, as in {"ENERGY.Power":{"lt":5}}`, operator)
	}
	return t, nil
}

// Hold reports whether the payload passes every test.
func (ts Tests) Hold(p *Payload) bool {
	for i := range ts {
		if !ts[i].holds(p.Field(ts[i].path)) {
			return false
		}
	}
	return true
}

func (t *test) holds(f Field) bool {
	operand := t.operands[0]
	if t.operator == "exists" {
		return f.kind != unreadable && (f.kind != missing) == (operand.text == "true")
	}
	if f.kind == missing || f.kind == unreadable {
		return false
	}
	switch t.operator {
	case "eq", "in":
		return slices.ContainsFunc(t.operands, f.equals)
	case "ne":
		return !f.equals(operand)
	case "contains":
		return contains(f, operand)
	case "lt":
		return f.numeric && f.number.compare(operand.number) < 0
	case "le":
		return f.numeric && f.number.compare(operand.number) <= 0
	case "gt":
		return f.numeric && f.number.compare(operand.number) > 0
	default: // ge
		return f.numeric && f.number.compare(operand.number) >= 0
	}
}

func contains(whole, part Field) bool {
	if whole.kind == array {
		for element := range gjson.Parse(whole.text).Values() {
			if jsonField(element).equals(part) {
				return true
			}
		}
	}
	return whole.kind == text && strings.Contains(whole.text, part.text)
}

// Failures says, for people, which tests the payload fails and why.
func (ts Tests) Failures(p *Payload) []string {
	var reasons []string
	for _, t := range ts {
		f := p.Field(t.path)
		if t.holds(f) {
			continue
		}
		subject := string(t.path)
		if t.path == wholePayload {
			subject = "the payload"
		}
		reasons = append(reasons, fmt.Sprintf("%s is %s, wanted %s", subject, f, t.wanted()))
	}
	return reasons
}

func (t *test) wanted() string {
	switch {
	case t.operator != "exists":
		return map[string]string{
			"ne": "anything but ", "in": "one of ", "contains": "it to contain ",
			"lt": "less than ", "le": "at most ", "gt": "more than ", "ge": "at least ",
		}[t.operator] + t.json
	case t.json == "true":
		return "it to exist"
	default:
		return "it not to exist"
	}
}

// Equalities yields the path and key of each eq test. A payload can pass the
// tests only if its field at that path has that key.
func (ts Tests) Equalities() iter.Seq2[Path, Key] {
	return func(yield func(Path, Key) bool) {
		for _, t := range ts {
			if key, _ := t.operands[0].Key(); t.operator == "eq" && !yield(t.path, key) {
				return
			}
		}
	}
}

// Equal reports whether both are the same tests.
func (ts Tests) Equal(other Tests) bool {
	return slices.EqualFunc(ts, other, func(a, b test) bool {
		return a.path == b.path && a.operator == b.operator && slices.Equal(a.operands, b.operands)
	})
}

// MarshalJSON writes the tests as a where object, with explicit operators.
func (ts Tests) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, t := range ts {
		if i > 0 && t.path == ts[i-1].path {
			out[len(out)-1] = ','
		} else {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(gjson.AppendJSONString(out, string(t.path)), ":{"...)
		}
		out = fmt.Appendf(out, `"%s":%s}`, t.operator, t.json)
	}
	return append(out, '}'), nil
}

// Operands counts the values that the tests compare with.
func (ts Tests) Operands() (n int) {
	for _, t := range ts {
		n += len(t.operands)
	}
	return n
}
