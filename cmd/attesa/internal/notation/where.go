package notation

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/base/textfile"
	"github.com/attesa-mqtt/attesa/internal/where"
)

// Tests are a where object in the making: the operators on each path.
type Tests map[string]Object

// ReadTests reads the TESTs of one flag, and warns of those that may never pass.
func ReadTests(stderr io.Writer, flag string, arguments []string) (Tests, error) {
	tests := Tests{}
	for _, argument := range arguments {
		decoded, err := textfile.Decode([]byte(argument)) // it may be "$(cat FILE)"
		text := string(decoded)
		if err == nil {
			err = refuseForeignTest(flag, text)
		}
		if err != nil {
			return nil, exit.UsageError("%s %q: %w", flag, argument, err)
		}
		advice := adviceOnTest(flag, text)
		if err := tests.add(text); err != nil {
			return nil, exit.UsageError("%s %q: %w\n%s", flag, text, err, cmp.Or(advice, howToWriteATest(flag)))
		}
		if advice != "" {
			terminal.Note(stderr, "warning: %s %s may never pass. %s", flag, terminal.ShellWord(text), advice)
		}
	}
	return tests, nil
}

func howToWriteATest(flag string) string {
	return fmt.Sprintf("Write a test as in %[1]s status=ok, %[1]s 'ENERGY.Power<5' or %[1]s .=ON; "+
		"a shell needs quotes round < and >.", flag)
}

func (t Tests) add(text string) (err error) {
	if !isObject(text) {
		text, err = comparisonAsJSON(text)
		if err != nil {
			return err
		}
	}
	paths, err := ParseObject([]byte(text))
	if err != nil {
		return err
	}
	if _, err := where.Read("where", jsontext.Raw(strings.TrimSpace(text))); err != nil {
		return err
	}
	for _, path := range paths {
		tests := MembersOf(path.Value)
		if tests == nil { // a bare literal
			tests = Object{{Name: "eq", Value: path.Value}}
		}
		if slices.ContainsFunc(tests, func(test Member) bool { return contradicts(test, t[path.Name]) }) {
			return errors.New(`all tests must hold, and no field equals two values; ` +
				`for either, give {"PATH":{"in":["a","b"]}}`)
		}
		t[path.Name] = append(t[path.Name], tests...)
	}
	return nil
}

// contradicts reports whether a test and an earlier one ask a field to equal different values.
func contradicts(test Member, earlier Object) bool {
	return test.Name == "eq" && slices.ContainsFunc(earlier, func(other Member) bool {
		return other.Name == "eq" && !bytes.Equal(other.Value, test.Value)
	})
}

// Where returns the tests as the client takes them. Each path in replacements
// has those tests instead.
func (t Tests) Where(replacements Tests) map[string]any {
	merged := maps.Clone(t)
	maps.Copy(merged, replacements)
	paths := map[string]any{}
	for path, operators := range merged {
		paths[path] = operators
	}
	return paths
}
