package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/jsontext"
	"github.com/attesa-mqtt/attesa/internal/textfile"
	"github.com/attesa-mqtt/attesa/internal/where"
)

// fieldTests are a where object in the making: the operators on each path.
type fieldTests map[string]object

// readTests reads the TESTs of one flag, and warns of those that may never pass.
func readTests(stderr io.Writer, flag string, arguments []string) (fieldTests, error) {
	tests := fieldTests{}
	for _, argument := range arguments {
		decoded, err := textfile.Decode([]byte(argument)) // it may be "$(cat FILE)"
		text := string(decoded)
		if err == nil {
			err = refuseForeignTest(flag, text)
		}
		if err != nil {
			return nil, usageError("%s %q: %w", flag, argument, err)
		}
		advice := adviceOnTest(flag, text)
		if err := tests.add(text); err != nil {
			return nil, usageError("%s %q: %w\n%s", flag, text, err, cmp.Or(advice, howToWriteATest(flag)))
		}
		if advice != "" {
			note(stderr, "warning: %s %s may never pass. %s", flag, shellWord(text), advice)
		}
	}
	return tests, nil
}

func howToWriteATest(flag string) string {
	return fmt.Sprintf("Write a test as in %[1]s status=ok, %[1]s 'ENERGY.Power<5' or %[1]s .=ON; "+
		"a shell needs quotes round < and >.", flag)
}

func (t fieldTests) add(text string) (err error) {
	if !isObject(text) {
		text, err = comparisonAsJSON(text)
		if err != nil {
			return err
		}
	}
	paths, err := parseObject([]byte(text))
	if err != nil {
		return err
	}
	if _, err := where.Read("where", jsontext.Value(strings.TrimSpace(text))); err != nil {
		return err
	}
	for _, path := range paths {
		tests := membersOf(path.Value)
		if tests == nil { // a bare literal
			tests = object{{Name: "eq", Value: path.Value}}
		}
		if slices.ContainsFunc(tests, func(test member) bool { return contradicts(test, t[path.Name]) }) {
			return errors.New(`all tests must hold, and no field equals two values; ` +
				`for either, give {"PATH":{"in":["a","b"]}}`)
		}
		t[path.Name] = append(t[path.Name], tests...)
	}
	return nil
}

// contradicts reports whether a test and an earlier one ask a field to equal different values.
func contradicts(test member, earlier object) bool {
	return test.Name == "eq" && slices.ContainsFunc(earlier, func(other member) bool {
		return other.Name == "eq" && !bytes.Equal(other.Value, test.Value)
	})
}

// where returns the tests as the client takes them. Each path in replacements
// has those tests instead.
func (t fieldTests) where(replacements fieldTests) map[string]any {
	merged := maps.Clone(t)
	maps.Copy(merged, replacements)
	paths := map[string]any{}
	for path, operators := range merged {
		paths[path] = operators
	}
	return paths
}
