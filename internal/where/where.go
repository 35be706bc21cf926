// Package where tests the fields of a message's payload, as devices send them.
//
// [Tests] say whether a [Payload] passes, and why not. An [Index] finds, among
// many sets of tests, the few that a payload may pass. docs/conditions.md has the
// rules for users. Where they leave a doubt, a test fails: a false match opens a valve.
package where

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/dense"
	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

// Tests are the contents of a where or from object. All must hold. Those whose
// paths are the same up to a star stand together. Tests never change.
type Tests []test

type test struct {
	path     Path
	route    route
	operands []field      // several for "in" only
	byKey    *dense.Set   // the positions of the operands, if they are many
	json     jsontext.Raw // the operand as the request spelled it
	operator operator
}

type operator uint8

// In the order of their names, which is how tests are written out.
const (
	bitsClear operator = iota
	bitsSet
	contains
	eq
	exists
	ge
	gt
	in
	lacks
	le
	lt
	ne
)

var operatorNames = []string{
	"bits_clear", "bits_set", "contains", "eq", "exists", "ge", "gt", "in", "lacks", "le", "lt", "ne",
}

func (o operator) String() string { return operatorNames[o] }

func (o operator) orders() bool { return o == ge || o == gt || o == le || o == lt }

func (o operator) denies() bool { return o == ne || o == lacks }

func (o operator) masks() bool { return o == bitsSet || o == bitsClear }

// Read reads an object of tests, which a fault calls by name. The result shares
// no memory with it.
func Read(name string, object jsontext.Raw) (Tests, error) {
	if !object.IsObject() {
		return nil, fmt.Errorf(`%s must be an object, as in {"contact":false,"ENERGY.Power":{"lt":5}}`, name)
	}
	var tests Tests
	for key, value := range jsontext.Raw(strings.Clone(string(object))).Each {
		var err error
		tests, err = tests.add(Path(key.Text()), value)
		if err != nil {
			return nil, fmt.Errorf("%s %.80q: %w", name, key.Text(), err)
		}
	}
	tests.arrange()
	return tests, nil
}

// arrange gives every spelling one order, which lets Equal recognise a request
// sent again, and brings together the tests of one element.
func (ts Tests) arrange() {
	starred := slices.ContainsFunc(ts, func(t test) bool { return t.route != route(t.path) })
	slices.SortStableFunc(ts, func(a, b test) int {
		order := 0
		if starred {
			order = strings.Compare(a.route.canonical(), b.route.canonical())
		}
		return cmp.Or(order, cmp.Compare(a.path, b.path), cmp.Compare(a.operator, b.operator))
	})
	for i := 1; starred && i < len(ts); i++ {
		ts[i].route = ts[i].route.alignedWith(ts[i-1].route)
	}
}

func (ts Tests) add(path Path, value jsontext.Raw) (Tests, error) {
	if err := path.Check(); err != nil {
		return nil, err
	}
	if !value.IsObject() {
		t, err := newTest(path, "eq", value)
		return append(ts, t), err
	}
	before := len(ts)
	for name, operand := range value.Each {
		t, err := newTest(path, name.Text(), operand)
		if err != nil {
			return nil, err
		}
		ts = append(ts, t)
	}
	if len(ts) == before {
		return nil, errors.New(`name an operator, as in {"lt":5}`)
	}
	return ts, nil
}

func newTest(path Path, name string, value jsontext.Raw) (test, error) {
	known := slices.Index(operatorNames, name)
	if known < 0 {
		return test{}, fmt.Errorf(`unknown operator %.40q; use eq, ne, lt, le, gt, ge, in, contains, lacks, `+
			`bits_set, bits_clear or exists, as in {"ENERGY.Power":{"lt":5}}`, name)
	}
	t := test{path: path, route: path.route(), json: value, operator: operator(known)}
	t.operands = []field{jsonField(value)}
	switch operand := &t.operands[0]; {
	case t.operator == in:
		t.operands = t.operands[:0]
		for _, element := range value.Each {
			t.operands = append(t.operands, jsonField(element))
		}
		if !value.IsArray() || len(t.operands) == 0 ||
			slices.ContainsFunc(t.operands, func(f field) bool { return !f.scalar() }) {
			return t, errors.New(`in takes a list of strings, numbers, ` +
				`booleans or null, as in {"in":["successful","failed"]}`)
		}
		t.keyOperands()
	case t.operator.masks():
		if mask, _ := operand.bits(); mask == 0 {
			return t, fmt.Errorf(`%s takes a mask above zero, `+
				`of up to 64 bits, as in {"%[1]s":32} or {"%[1]s":"0x20"}`, name)
		}
	case t.operator == exists && value != "true" && value != "false":
		return t, errors.New(`exists takes true or false, as in {"exists":true}`)
	case t.operator.orders() && !operand.numeric:
		return t, fmt.Errorf(`%s takes a number, as in {"%[1]s":5}`, name)
	case !operand.scalar():
		return t, fmt.Errorf(`%s takes a string, number, boolean or null, as in {"%[1]s":"ON"}; `+
			`for one of several, use {"in":["a","b"]}`, name)
	}
	return t, nil
}

// CheckSyntax is [Path.CheckSyntax] for every test of an object, which a fault calls by name.
func (ts Tests) CheckSyntax(name string) error {
	for _, t := range ts {
		if err := t.path.CheckSyntax(); err != nil {
			return fmt.Errorf("%s %.80q: %w", name, t.path, err)
		}
	}
	return nil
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
			out = append(jsontext.AppendString(out, string(t.path)), ":{"...)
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
