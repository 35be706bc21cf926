package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/jsontext"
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

// A testReader reads the TESTs of one flag after another, and keeps the first fault.
type testReader struct {
	stderr io.Writer // for warnings
	err    error
}

func (r *testReader) read(flag string, texts []string) fieldTests {
	tests := fieldTests{}
	for _, text := range texts {
		if err := refuseForeignTest(flag, text); err != nil {
			r.err = cmp.Or(r.err, usageError("%s %q: %w", flag, text, err))
			continue
		}
		advice := adviceOnTest(flag, text)
		switch err := tests.add(text); {
		case r.err != nil:
		case err != nil:
			usage := fmt.Sprintf("Write a test as in %[1]s status=ok, %[1]s 'ENERGY.Power<5' or %[1]s .=ON; a shell needs quotes round < and >.", flag)
			r.err = usageError("%s %q: %w\n%s", flag, text, err, cmp.Or(advice, usage))
		case advice != "":
			note(r.stderr, "warning: %s %s may never pass. %s", flag, shellWord(text), advice)
		}
	}
	return tests
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, "\ufeff \t\r\n"), "{")
}

func (t fieldTests) add(text string) (err error) {
	if !isObject(text) {
		text, err = comparisonAsJSON(text)
		if err != nil {
			return err
		}
	}
	object, err := parseObject(text)
	if err != nil {
		return err
	}
	if _, err := where.Read("where", jsontext.Value(object.Raw)); err != nil {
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
