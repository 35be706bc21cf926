package where_test

import (
	"flag"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/internal/jsontext"
	"github.com/attesa-mqtt/attesa/internal/where"
)

// Properties see the same input on every run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

func parse(t rapid.TB, object string) where.Tests {
	t.Helper()
	tests, err := where.Parse(gjson.Parse(object))
	if err != nil {
		t.Fatal(err)
	}
	return tests
}

func holds(t rapid.TB, object, payload string) bool {
	t.Helper()
	return parse(t, object).Hold(new(where.NewPayload([]byte(payload))))
}

// The payloads in passes and fails are separated by "|".
var cases = []struct{ where, passes, fails string }{
	{`{"a":1,"b":2}`, `{"b":2,"a":1}`, `{"a":1}|{"a":1,"b":3}`},
	{`{"a":"1.10"}`, `{"a":"1.10"}|{"a":1.1}`, `{"a":"1.1"}`},
	{`{"a":5}`, `{"a":5.0}|{"a":"5"}|{"a":0.5e1}|{ "a" : 5 }`, `{"a":"05"}|{"a":" 5"}|{"a":-5}|{"a":[5]}`},
	{`{"a":0}`, `{"a":-0}|{"a":0.00e9}`, `{"a":false}|{"a":""}|{"a":null}`},
	{`{"a":9007199254740993}`, `{"a":9007199254740993}`, `{"a":9007199254740992}`},
	{`{"a":{"gt":18446744073709551616}}`, `{"a":18446744073709551617}|{"a":1e999}`, `{"a":18446744073709551616}`},
	{`{"a":false}`, `{"a":false}|{"a":"false"}`, `{"a":0}|{"a":"False"}|{}`},
	{`{"a":null}`, `{"a":null}|{"a":"null"}`, `{}|{"a":""}`},
	{`{"a":"è"}`, `{"\u0061":"\u00e8"}`, `{"a":"e"}`},
	{`{"a":{"ne":1}}`, `{"a":2}|{"a":null}|{"a":[1]}`, `{"a":"1"}|{}|text`},
	{`{"a":{"ge":1,"lt":10}}`, `{"a":1}|{"a":"9.5"}`, `{"a":10}|{"a":"two"}|{"a":true}|{"a":null}|{}`},
	{`{"a":{"in":["x",2]}}`, `{"a":"x"}|{"a":2.0}`, `{"a":"y"}|{"a":["x"]}|{}`},
	{`{"a":{"contains":"ok"}}`, `{"a":[1,"ok"]}|{"a":"looks"}`, `{"a":["looks"]}|{"a":{"ok":1}}|{}`},
	{`{"a":{"contains":1}}`, `{"a":[1.0]}|{"a":"21"}`, `{"a":21}|{"a":[21]}`},
	{`{"a":{"exists":true}}`, `{"a":null}|{"a":{}}`, `{}|[]|"a"`},
	{`{"a":{"exists":false}}`, `{}|{"b":{"a":1}}`, `{"a":null}|{"b":1`},
	{`{"a.1.b":1}`, `{"a":[0,{"b":1}]}|{"a":{"1":{"b":1}}}`, `{"a":[{"b":1}]}|{"a.1.b":1}`},
	{`{"a\\.b":1}`, `{"a.b":1}`, `{"a":{"b":1}}`},
	{`{"a*":1}`, `{"a*":1}`, `{"ab":1}`},
	{`{"#":1}`, `{"#":1}`, `[1]`},
	{`{"0":"x"}`, `["x"]| ["x"]`, `"x"|["y","x"]`},
	{`{".":"ON"}`, `ON`, `"ON"|on|`},
	{`{".":""}`, ``, ` |""`},
	{`{".":{"gt":60}}`, `61.5`, `59|61.5 C|`},
	{`{"a":1}`, "\ufeff" + `{"a":1}`, `{"a":1|{"a":1,"b":|{"a":1} x|{"a":1,"b":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}"},
}

func TestPayloadsPassAndFailAsDocumented(t *testing.T) {
	for _, c := range cases {
		for payloads, want := range map[string]bool{c.passes: true, c.fails: false} {
			for payload := range strings.SplitSeq(payloads, "|") {
				if holds(t, c.where, payload) != want {
					t.Errorf("%s on %.40q = %t", c.where, payload, !want)
				}
			}
		}
	}
}

func TestAFaultyTestGetsAHint(t *testing.T) {
	for object, hint := range map[string]string{
		`[]`: "must be an object", `{"":1}`: "a path is", `{"a..b":1}`: "a path is", `{"a.":1}`: "a path is",
		`{"a":[1]}`: `{"in":`, `{"a":{}}`: "name an operator", `{"a":{"b":1}}`: "unknown operator",
		`{"a":{"lt":"x"}}`: "takes a number", `{"a":{"exists":1}}`: "true or false",
		`{"a":{"in":[]}}`: "takes a list", `{"a":{"in":1}}`: "takes a list", `{"a":{"in":[[1]]}}`: "takes a list",
	} {
		if _, err := where.Parse(gjson.Parse(object)); !strings.Contains(fmt.Sprint(err), hint) {
			t.Errorf("%s: got %v, want the hint %q", object, err, hint)
		}
	}
}

func TestNumbersCompareAsExactFractionsDo(t *testing.T) {
	numbers := rapid.StringMatching(`-?(0|[19][019]{0,2}|10{20}[01])(\.[01]{1,2})?([eE][+-]?[012])?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := numbers.Draw(t, "field"), numbers.Draw(t, "operand")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		order := x.Cmp(y)
		for operator, want := range map[string]bool{
			"eq": order == 0, "ne": order != 0, "lt": order < 0, "le": order <= 0, "gt": order > 0, "ge": order >= 0,
		} {
			if holds(t, fmt.Sprintf(`{"0":{%q:%s}}`, operator, b), "["+a+"]") != want {
				t.Fatalf("%s %s %s = %t", a, operator, b, !want)
			}
		}
	})
}

func TestEqualFieldsShareAKey(t *testing.T) {
	values := strings.Fields(`1 1.0 10e-1 "1" "1.0" "1e0" -1 0 -0 "0.0" true "true" null "null" "" "a" "\u0061" 1e9999999999999999 "1e9999999999999999"`)
	for _, operand := range values {
		tests := parse(t, `{"0":`+operand+`,"1":{"ne":1}}`)
		var keys []where.Key
		for _, key := range tests.Equalities() {
			keys = append(keys, key)
		}
		for _, field := range values {
			payload := where.NewPayload([]byte("[" + field + ",2]"))
			if key, ok := payload.Field("0").Key(); tests.Hold(&payload) && (!ok || !slices.Equal(keys, []where.Key{key})) {
				t.Errorf("%s equals %s, but its key %q is not %q", field, operand, key, keys)
			}
		}
	}
}

func TestTheSameTestsAreEqualInAnySpelling(t *testing.T) {
	tests := parse(t, `{"a":1,"b":{"gt":1,"lt":5}}`)
	for other, want := range map[string]bool{
		`{ "b":{"lt":5, "gt":1}, "a":{"eq":1} }`: true, `{"a":2,"b":{"gt":1,"lt":5}}`: false, `{"a":1,"b":{"ge":1,"lt":5}}`: false, `{"a":1}`: false,
	} {
		if tests.Equal(parse(t, other)) != want {
			t.Errorf("equal to %s = %t", other, !want)
		}
	}
}

func TestFailuresSayWhatWasFoundAndWanted(t *testing.T) {
	got := parse(t, `{"a":{"lt":5},"b":"ON","c":1,"d":1}`).Failures(new(where.NewPayload([]byte(`{"a":7,"b":"OFF","d":1}`))))
	want := []string{"a is 7, wanted less than 5", `b is "OFF", wanted "ON"`, "c is missing, wanted 1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzWhere(f *testing.F) {
	for _, c := range cases {
		payload, _, _ := strings.Cut(c.passes, "|")
		f.Add(c.where, []byte(payload))
	}
	f.Fuzz(func(t *testing.T, object string, bytes []byte) {
		root, _ := jsontext.Parse(object)
		tests, err := where.Parse(root)
		if err != nil {
			return
		}
		payload := where.NewPayload(bytes)
		if failures := tests.Failures(&payload); tests.Hold(&payload) != (len(failures) == 0) {
			t.Errorf("Hold disagrees with the failures %q", failures)
		}
		if written, _ := tests.MarshalJSON(); !gjson.ValidBytes(written) || !parse(t, string(written)).Equal(tests) {
			t.Errorf("written as %s, the tests are others", written)
		}
	})
}
