package main

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/where"
)

// fieldTests are a where object in the making: the operators on each path.
type fieldTests map[string]operators

// operators are members of a JSON object, such as `"lt":5`. They are no map,
// because one may repeat: state!=idle with state!=off.
type operators []string

func (o operators) MarshalJSON() ([]byte, error) { //nolint:unparam // as json.Marshaler has it
	return []byte("{" + strings.Join(o, ",") + "}"), nil
}

// comparisons lists longer signs before their prefixes.
var comparisons = []struct{ sign, operator string }{
	{"!=", "ne"}, {"<=", "le"}, {">=", "ge"}, {"=", "eq"}, {"<", "lt"}, {">", "gt"},
}

// parseFieldTests reads every TEST given to one flag.
func parseFieldTests(flag string, texts []string) (fieldTests, error) {
	tests := fieldTests{}
	for _, text := range texts {
		if err := tests.add(text); err != nil {
			return nil, usageError("%s %q: %w\nWrite a test as in %[1]s status=ok, %[1]s 'ENERGY.Power<5' or %[1]s .=ON; a shell needs quotes round < and >.", flag, text, err)
		}
	}
	return tests, nil
}

func (t fieldTests) add(text string) (err error) {
	if !strings.HasPrefix(strings.TrimLeft(text, "\ufeff \t\r\n"), "{") {
		if text, err = comparisonAsJSON(text); err != nil {
			return err
		}
	}
	object, err := parseObject(text)
	if err != nil {
		return err
	}
	if _, err := where.Parse(object); err != nil {
		return err
	}
	for path, test := range object.ForEach {
		members := `"eq":` + test.Raw
		if test.IsObject() {
			members = test.Raw[1 : len(test.Raw)-1]
		}
		if isEquality(members) && !slices.Contains(t[path.Str], members) && slices.ContainsFunc(t[path.Str], isEquality) {
			return errors.New(`all tests must hold, and no field equals two values; for either, give {"PATH":{"in":["a","b"]}}`)
		}
		t[path.Str] = append(t[path.Str], members)
	}
	return nil
}

func isEquality(members string) bool { return strings.HasPrefix(members, `"eq":`) }

// comparisonAsJSON turns PATH SIGN VALUE into a where object. An equality's
// value is sent as a string: that equals a number or boolean that it spells, yet
// keeps "1.10" apart from "1.1" and "007" from "7".
func comparisonAsJSON(text string) (string, error) {
	if err := checkText(text); err != nil {
		return "", err
	}
	at := strings.IndexAny(text, "!=<>")
	for _, c := range comparisons {
		value, found := strings.CutPrefix(text[max(at, 0):], c.sign)
		if !found {
			continue
		}
		path := strings.TrimSpace(text[:at])
		ordering := c.operator != "eq" && c.operator != "ne"
		if ordering || strings.HasSuffix(text[:at], " ") {
			value = strings.TrimSpace(value)
		}
		switch {
		case strings.HasPrefix(value, "=") || strings.IndexAny(value, "<>") == 0 && isNumber(strings.TrimSpace(value[1:])):
			return "", errors.New(`the signs are =, !=, <, <=, > and >=; put a value that starts with one in double quotes`)
		case ordering && !isNumber(value):
			return "", errors.New(c.sign + " takes a number, such as 5, -0.5 or 1e3")
		case !ordering && (!strings.HasPrefix(value, `"`) || !json.Valid([]byte(value))):
			value = jsonString(value)
		}
		return "{" + jsonString(path) + `:{"` + c.operator + `":` + value + "}}", nil
	}
	return "", errors.New("it has none of =, !=, <, <=, > and >=")
}

func jsonString(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func isNumber(text string) bool {
	return json.Valid([]byte(text)) && gjson.Parse(text).Type == gjson.Number
}

// where returns the tests as the client takes them. Each path in replacements
// has those tests instead.
func (t fieldTests) where(replacements fieldTests) map[string]any {
	merged := maps.Clone(t)
	maps.Copy(merged, replacements)
	object := map[string]any{}
	for path, operators := range merged {
		object[path] = operators
	}
	return object
}
