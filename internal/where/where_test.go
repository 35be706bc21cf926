package where_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/where"
)

// Properties see the same input on every run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

func parse(t rapid.TB, object string) where.Tests {
	t.Helper()
	tests, err := where.Read("where", jsontext.Raw(object))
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
	{`{"a":5}`, `{"a":5.0}|{"a":"5"}|{"a":0.5e1}|{ "a" : 5 }|{"a":"05"}|{"a":" 5"}|{"a":+5}|{"a":5.}|{"a":"5,0"}`,
		`{"a":-5}|{"a":[5]}|{"a":"5,000"}|{"a":"5 V"}|{"a":"0x"}|{"a":"0x+5"}|{"a":"0x5.0"}`},
	{`{"a":0}`, `{"a":-0}|{"a":0.00e9}`, `{"a":false}|{"a":""}|{"a":null}`},
	{`{"a":9007199254740993}`, `{"a":9007199254740993}`, `{"a":9007199254740992}`},
	{`{"a":{"gt":18446744073709551616}}`, `{"a":18446744073709551617}|{"a":1e999}`, `{"a":18446744073709551616}`},
	{`{"a":false}`, `{"a":false}|{"a":"false"}|{"a":"False"}|{"a":FALSE}`, `{"a":0}|{"a":"falſe"}|{}`},
	{`{"a":null}`, `{"a":null}|{"a":"null"}`, `{}|{"a":""}`},
	{`{"a":"è"}`, `{"\u0061":"\u00e8"}`, `{"a":"e"}`},
	{`{"a":{"ne":1}}`, `{"a":2}|{"a":false}|{"a":"12 W"}|{"a":"1,5 W"}|{"a":""}`,
		`{"a":"1"}|{}|text|{"a":null}|{"a":[2]}|{"a":{}}|{"a":true}|{"a":"nan"}|{"a":"1,000"}`},
	{`{"a":{"ge":1,"lt":10}}`, `{"a":1}|{"a":"9.5"}`, `{"a":10}|{"a":"two"}|{"a":true}|{"a":null}|{}`},
	{`{"a":{"in":["x",2]}}`, `{"a":"x"}|{"a":2.0}`, `{"a":"y"}|{"a":["x"]}|{}`},
	{`{"a":{"contains":"ok"}}`, `{"a":[1,"ok"]}|{"a":"looks"}`, `{"a":["looks"]}|{"a":{"ok":1}}|{}`},
	{`{"a":{"contains":1}}`, `{"a":[1.0]}|{"a":"21"}`, `{"a":21}|{"a":[21]}`},
	{`{"a":{"exists":true}}`, `{"a":null}|{"a":{}}`, `{}|[]|"a"`},
	{`{"a":{"exists":false}}`, `{}|{"b":{"a":1}}`, `{"a":null}|{"b":1`},
	{
		`{"a.1.b":1}`,
		`{"a":[0,{"b":1}]}|{"a":{"1":{"b":1}}}|{"a.1.b":1}|{"a.1":{"b":1}}|{"a":{"1.b":1}}|{"a":{},"a.1.b":1}`,
		`{"a":[{"b":1}]}|{"a.1.b":1,"a":{"1":{"b":2}}}`,
	},
	{`{"a\\.b":1}`, `{"a.b":1}`, `{"a":{"b":1}}`},
	{`{"a*":1}`, `{"a*":1}`, `{"ab":1}`},
	{`{"#":1}`, `{"#":1}`, `[1]`},
	{`{"0":"x"}`, "[\"x\"]| [\"x\"]|x|x\n|\"x\"", `"y"|["y","x"]|["x"|`},
	{`{".":"ON"}`, "ON|ON\r\n| ON|ON\x00\x00|\ufeffON|\tON\u00a0|\"ON\"|\"\\u004fN\"\n",
		`"ON|"ON" "ON"|on||O N|["ON"]`},
	{`{".":""}`, "| |\r\n|\"\"", `x`},
	{`{".":{"gt":60}}`, `61.5`, `59|61.5 C|`},
	{`{".":{"lt":30}}`, `"21.5"|"18,5"|" 7 "` + "\r\n", `"31"|"21.5|21.5"|"|""|"1,234"|"2 kW"|"1" "2"`},
	{`{".":{"ne":5}}`, `"6"`, `"5"|"5.0"`},
	{`{".":"\"5\""}`, `"5"`, `5`},
	{`{".":" ON\n"}`, "ON|ON ", "ONE"},
	{
		`{"a":{"ne":"OFF"}}`,
		`{"a":"ON"}`,
		"{\"a\":\"OFF\x00\"}|{\"a\":\" " +
			"OFF\\n\"}|{\"a\":nan}|{\"a\":-inf}|{\"a\":OFF}|{\"a\":\"\xb0\"}|{\"a\":\"C:\\dir\"}",
	},
	{`{".":{"ne":0}}`, "1|ON|1,234", "0.0\r\n|00|nan|-NaN\n|inf|\xff"},
	{`{".":"nan"}`, "nan|nan\n", "NaN"},
	{`{".":{"contains":"OK "}}`, "OK |\xb0 OK then", "OK|OK\n"},
	{`{"a":{"gt":1}}`, `{"a":2,"b":nan}|{"b":[ovf,None,1.#INF],"a":02}|{"a":"1,5"}|{"a":"1,2345"}|{"a":" 2 "}`,
		`{"a":nan}|{"a":Infinity}|{"a":"1,234"}|{"a":"2 kW"}|{"a":2,5}|{"a":"1.2.3"}|{"a":"2e"}|{"a":"."}`},
	{`{"a":{"lt":1}}`, `{"a":.4}|{"a":-.4}|{"a":"0,5"}`, `{"a":"0,125"}|{"a":",5"}|{"a":""}|{"a":"-"}|{"a":-nan}`},
	{`{"a":{"exists":true},"b":{"exists":false}}`, `{"a":nan}`, `{"a":1,"b":nan}`},
	{`{"a":"007"}`, `{"a":"007"}|{"a":007}`, `{"a":7}|{"a":"7"}`},
	{
		`{"a":"7"}`,
		`{"a":7.0}|{"a":007}|{"a":"7.00"}|{"a":0x7}`,
		`{"a":"007"}|{"a":"7.01"}|{"a":"70"}|{"a":"7."}|{"a":"0x7"}`,
	},
	{`{"a":"TRUE"}`, `{"a":true}|{"a":"True"}`, `{"a":1}|{"a":"yes"}`},
	{`{"a[1].b":1}`, `{"a":[0,{"b":1}]}|{"a[1]":{"b":1}}`, `{"a":[{"b":1}]}|{"a":[0,{"b":1}],"a[1]":{"b":2}}`},
	{`{"$[0][1]":1}`, `[[0,1]]`, `[[1]]`},
	{`{"$.a":1}`, `{"a":1}|{"$":{"a":1}}`, `{"a":1,"$":{"a":2}}`},
	{`{"a.b":1}`, `{"a":"{\"b\":1}"}|{"a":" {\"b\":1,\"c\":nan}\n"}|"{\"a\":{\"b\":1}}"`, `{"a":"{\"b\":1"}|{"a":"b"}`},
	{`{"*":1}`, `[0,1]|{"x":1}|{"*":1}|1`, `[]|{}|[[1]]`},
	{
		`{"v.*.id":"t","v.*.n":{"gt":8}}`,
		`{"v":[{"id":"t","n":1},{"id":"t","n":9}]}|{"v":{"x":{"id":"t","n":9}}}`,
		`{"v":[{"id":"t","n":1},{"id":"u","n":9}]}|{"v":[]}|{}`,
	},
	{`{"$.v[*].id":"t","v-x":1,"v.*.n":9}`, `{"v":[{"id":"t","n":9}],"v-x":1}`, `{"v":[{"id":"t"},{"n":9}],"v-x":1}`},
	{
		`{"*.id":1,"*.r.*.a":1,"*.r.*.b":1}`,
		`[{"id":1,"r":[{},{"a":1,"b":1}]}]`,
		`[{"id":1,"r":[{"a":1},{"b":1}]}]|[{"id":1},{"r":[{"a":1,"b":1}]}]`,
	},
	{`{"a.*":1,"b.*":2}`, `{"a":[1,0],"b":[0,2]}`, `{"a":[2],"b":[1]}`},
	{`{"a.*":{"gt":1,"lt":5}}`, `{"a":[0,3]}`, `{"a":[0,9]}`},
	{`{"a.*":{"exists":false}}`, `{}|{"a":[]}`, `{"a":[1]}|{"a":`},
	{`{"0":{"ne":"x"}}`, `y|["y"]`, `x|{"a":1|["y"|`},
	{`{".":{"ne":"0"}}`, `1|0.5 W|0,125|E0|true|{"a":0}|0x01`,
		"|\r\n|0.0|-0|00|0 W|0W|0.0 W|0,0 W|0,000|0x00|0e3 W|false|null|\"0 W\"|\"\""},
	{`{".":{"ne":1234567}}`, `1,234|1234568 Wh`, `1,234,567|1,234,567.0 Wh`},
	{`{".":{"ne":"1.2.3"}}`, `1.2.4|1.20.3|1.2`, `1.2.3`},
	{`{".":{"ne":"true"}}`, `0|2|False`, `1|1.0|"1"|TRUE`},
	{`{".":{"ne":""}}`, `0|x|null|[]|{}`, `| |""`},
	{`{"a":{"ne":""}}`, `{"a":null}|{"a":[]}|{"a":0}`, `{"a":""}|{}`},
	{`{"a":{"ne":"null"}}`, `{"a":[]}|{"a":{}}|{"a":0}|{"a":""}`, `{"a":null}|{}`},
	{`{"0":{"ne":"OFF"}}`, `"ON"|ON`, `"OFF"|["\"OFF\""]|`},
	{`{".":"1.0"}`, `1|1.00|"1"`, `1.01|01|10`},
	{`{".":"0"}`, `0.0|-0.0`, `00|.0|`},
	{`{".":"42"}`, `42.0`, `0042|0042.0|420`},
	{`{".":160}`, `0xA0|0Xa0|"0x00a0"`, `A0|0xA0 V|-0xA0|0xA_0`},
	{`{"a":"0x20"}`, `{"a":32}|{"a":"0x20"}`, `{"a":20}|{"a":"32"}`},
	{`{"a":{"lt":"0x20"}}`, `{"a":31}|{"a":"-0xFF"}`, `{"a":32}|{"a":"0x` + strings.Repeat("0", 65) + `"}`},
	{`{".":"\u0000"}`, "\x00|\"\\u0000\"", "| |\x00\x00"},
	{
		`{"a":{"in":[" ",1,2,3,4,5,6,"7","ON",true]}}`,
		`{"a":" "}|{"a":"0x2"}|{"a":"7.0"}|{"a":"ON\n"}|{"a":True}`,
		`{"a":""}|{"a":"07"}|{"a":[1]}|{"a":8}`,
	},
	{`{"m.e":{"exists":false}}`, `{"m":"{}"}|{"m":"text"}`, `{"m":"{\"e\":1"}|{"m":"[1,"}|"{\"m\":"`},
	{`{"$.m[0].e":{"exists":false}}`, `{"m":["{}"]}`, `{"m":["{"]}|{"m":"[{"}`},
	{`{"m.*":{"exists":false}}`, `{"m":"[]"}`, `{"m":"[1"}`},
	{
		`{"a":{"lacks":"ok"}}`,
		`{"a":[]}|{"a":["looks"]}|{"a":"no"}|{"a":""}`,
		`{"a":[1,"ok"]}|{"a":"looks"}|{"a":{}}|{"a":null}|{"a":1}|{}|{"a":[`,
	},
	{`{".":{"lacks":"ERR"}}`, `fine|"fine"`, "an ERROR|\"\\u0045RR\"|| |\xff"},
	{`{".":{"bits_set":"0x21"}}`, `33|0xFF|"161"|33.0|3.3e1|18446744073709551615`, `32|1|33.5|-1|true|33 V|1e30|`},
	{`{".":{"bits_clear":33}}`, `0|2|0xDE|2e3`, `1|32|0.5|-64|false|nan|18446744073709551616|`},
	{`{"a\\&1":1}`, `{"a&1":1}`, `{"a":1}`},
	{
		`{"a":1}`,
		"\ufeff" + `{"a":1}`,
		`{"a":1|{"a":1,"b":|{"a":1} x|{"a":1,"b":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}",
	},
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

func TestAPublishedValueOfOneElementIsAlsoThatElement(t *testing.T) {
	for _, c := range []struct{ where, passes, fails string }{
		{`{".":"ON"}`, `["ON"]|["ON\n"]`, `["ON","x"]|[]`},
		{`{".":"[\"ON\"]"}`, `["ON"]`, `["OFF"]`},
		{`{".":{"gt":5}}`, `[6]|["6"]`, `[5]|[6,7]`},
		{`{"id":4711}`, `[{"id":4711}]|["{\"id\":4711}"]`, `[{"id":4711},1]`},
		{`{"0.id":4711}`, `[{"id":4711}]`, `[{"id":1}]`},
		{`{".":{"ne":"OFF"}}`, `["ON"]|["OFF","x"]`, `["OFF"]|["\"OFF\""]|[null]|[""]|[]`},
		{`{"id":{"exists":false}}`, `[{}]`, `[{"id":1}]|["{\"id\":1"]`},
		{`{"v.*":2}`, `[{"v":[1,2]}]`, `[{"v":[1]}]`},
	} {
		for values, want := range map[string]bool{c.passes: true, c.fails: false} {
			for value := range strings.SplitSeq(values, "|") {
				if parse(t, c.where).Hold(new(where.NewValue([]byte(value)))) != want {
					t.Errorf("%s on %s = %t", c.where, value, !want)
				}
			}
		}
	}
}

func TestSelectReadsFieldsAsElements(t *testing.T) {
	payload := where.NewPayload([]byte(`{"s":" a\n","n":1.50,"o":{"a": [1]},` +
		`"x":nan,"v":[{"id":"a","n":1},{"id":"b","n":2}],"bad":"` + "\xff\"}"))
	for path, want := range map[where.Path]string{
		"s":       " a\n",
		"n":       "1.50",
		"o":       `{"a": [1]}`,
		"x":       "nan",
		"o.a[0]":  "1",
		"none":    "",
		"bad":     "",
		"v.*.n":   "2",
		"v[*].id": "b",
		"o.*.0":   "1",
	} {
		if got := parse(t, `{"v.*.id":"b"}`).Select(&payload, path); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}

func TestAFailureNamesItsCause(t *testing.T) {
	for _, c := range []struct{ where, payload, want string }{
		{`{"ENERGY.Power":{"lt":5}}`, `{"ENERGY":{"Power":"4 W"}}`, `ENERGY.Power is "4 W", which is not a number`},
		{
			`{".":1234}`,
			`1,234`,
			`the payload is "1,234", which is not a number: its comma could mark thousands or a fraction`,
		},
		{`{"t":{"ne":0}}`, `{"t":nan}`, `t is nan, which cannot be read`},
		{`{"t":"C"}`, "{\"t\":\"\xb0C\"}", `t is "\xb0C", which cannot be read`},
		{`{"t":1}`, `{"t":1`, `t is unreadable (the payload's JSON is cut short), wanted 1`},
		{`{"open":"false"}`, `{"open":true}`, `open is true, wanted false`},
		{`{"open":{"in":["1","x"]}}`, `{"open":2}`, `open is 2, wanted one of [1,"x"]`},
		{`{"t":1}`, "{\"t\":[\n\"\x1b\"]}", `t is [ " "], wanted 1`},
		{
			`{"v.*.id":"t","v.*.n":{"gt":80}}`,
			`{"v":[{"id":"r","n":900},{"id":"t","n":20}]}`,
			`v.*.n is 20, wanted more than 80`,
		},
		{`{"v.*.id":"t"}`, `{"v":[{"id":"r"}]}`, `no element has v.*.id "t"`},
		{`{".":{"ne":"0"}}`, `0 W`, `the payload is "0 W", which is not surely other than 0`},
		{`{".":{"ne":"OFF"}}`, ``, `the payload is empty, wanted a value`},
		{`{"a":{"lacks":"x"}}`, `{"a":["x"]}`, `a is ["x"], wanted it not to contain "x"`},
		{`{"a":{"lacks":"x"}}`, `{"a":null}`, `a is null, which is neither an array nor a string`},
		{`{"a":{"bits_set":"0x20"}}`, `{"a":1}`, `a is 1, wanted all bits set of mask 0x20`},
		{`{"a":{"bits_clear":1}}`, `{"a":-2}`, `a is -2, which is not a whole number from 0, of up to 64 bits`},
		{`{"m.e":1}`, `{"m":"{"}`, `m.e is unreadable (it is in a string whose JSON is broken), wanted 1`},
		{`{"v.*.id":"t"}`, `{}`, `v.*.id is missing, wanted "t"`},
	} {
		tests, payload := parse(t, c.where), where.NewPayload([]byte(c.payload))
		if one, all := tests.Failure(&payload), tests.Failures(&payload); one != c.want ||
			!slices.Equal(all, []string{c.want}) {
			t.Errorf("%s on %s:\n got %s and %q\nwant %s", c.where, c.payload, one, all, c.want)
		}
	}
}

func TestAFaultyTestGetsAHint(t *testing.T) {
	for object, hint := range map[string]string{
		`[]`: "must be an object", `{"":1}`: "a path is", `{"a..b":1}`: "a path is", `{"a.":1}`: "a path is",
		`{"a":[1]}`: `{"in":`, `{"a":{}}`: "name an operator", `{"a":{"b":1}}`: "unknown operator",
		`{"a":{"lt":"x"}}`: "takes a number", `{"a":{"exists":1}}`: "true or false",
		`{"a":{"bits_set":0}}`:     "takes a mask",
		`{"a":{"bits_clear":1.5}}`: "takes a mask",
		`{"a":{"lacks":[1]}}`:      "takes a string",
		`{"a":{"in":[]}}`:          "takes a list", `{"a":{"in":1}}`: "takes a list",
		`{"a":{"in":[[1]]}}`: "takes a list",
	} {
		if _, err := where.Read("where", jsontext.Raw(object)); !strings.Contains(fmt.Sprint(err), hint) {
			t.Errorf("%s: got %v, want the hint %q", object, err, hint)
		}
	}
}

func TestAnExpressionAsAPathGetsOurSpelling(t *testing.T) {
	for path, hint := range map[where.Path]string{
		"status&32": `{"status":{"bits_set":"32"}}`, "(a.b & 0x20)": `{"a.b":{"bits_set":"0x20"}}`,
		"$[?(@.id=='t')].v": "values.*.id", "v[?@.id==1]": "values.*.id",
		"R&D": "<nil>", "ok?": "<nil>", `a\&1`: "<nil>", `a[\?]`: "<nil>",
	} {
		if err := path.CheckSyntax(); !strings.Contains(fmt.Sprint(err), hint) {
			t.Errorf("%s: got %v, want %s", path, err, hint)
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

func TestTheSameTestsAreEqualInAnySpelling(t *testing.T) {
	tests := parse(t, `{"a":1,"b":{"gt":1,"lt":5}}`)
	for other, want := range map[string]bool{
		`{ "b":{"lt":5, "gt":1}, "a":{"eq":1} }`: true,
		`{"a":2,"b":{"gt":1,"lt":5}}`:            false,
		`{"a":1,"b":{"ge":1,"lt":5}}`:            false,
		`{"a":1}`:                                false,
	} {
		if tests.Equal(parse(t, other)) != want {
			t.Errorf("equal to %s = %t", other, !want)
		}
	}
}

func TestFailuresSayWhatWasFoundAndWanted(t *testing.T) {
	got := parse(t, `{"a":{"lt":5},"b":"ON","c":1,"d":1}`).Failures(
		new(where.NewPayload([]byte(`{"a":7,"b":"OFF","d":1}`))))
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
		root, _ := jsontext.Walk(object, jsontext.Strict, nil)
		tests, err := where.Read("where", root)
		if err != nil {
			return
		}
		payload := where.NewPayload(bytes)
		if failures := tests.Failures(&payload); tests.Hold(&payload) != (len(failures) == 0) {
			t.Errorf("Hold disagrees with the failures %q", failures)
		}
		if written, _ := tests.MarshalJSON(); !json.Valid(written) || !parse(t, string(written)).Equal(tests) {
			t.Errorf("written as %s, the tests are others", written)
		}
	})
}
