package jsontext_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestWhatIsRefusedIsRefusedForItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff {\"a\":1}\r\n":                  "<nil>",
		nested(jsontext.MaxDepth):               "<nil>",
		"[" + strings.Repeat("[],", 500) + "1]": "<nil>",
		`"\"` + strings.Repeat("[", 500) + `"`:  "<nil>",
		nested(jsontext.MaxDepth + 1):           "levels deep",
		`["\\",` + nested(500) + "]":            "levels deep",
		strings.Repeat(`{"a":`, 1<<20):          "levels deep",
		"\"\xff\"":                              "UTF-8",
		"":                                      "not valid JSON",
		`{"a":1`:                                "not valid JSON",
		`{"a":1}{}`:                             "not valid JSON",
	} {
		if v, err := jsontext.Parse(text); !strings.Contains(fmt.Sprint(err), want) || (v != "") != (err == nil) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func TestAMemberIsFoundPastTheFaultsOfOthers(t *testing.T) {
	for text, want := range map[string]jsontext.Raw{
		`{"a":"to","b":{"to":1},"c":["to",2],"to" : [3]}`: `[3]`,
		"\ufeff" + `{"t\u006f":"x","to":"y"}`:             `"x"`,
		`{"a":1,,"to":"x",}`:                              `"x"`,
		`{a:"b" "to" "x"`:                                 `"x"`,
		`{"a":'b',"c":"}\"","to":5}`:                      `5`,
		`{"a":` + nested(1<<16) + `,"to":"x"}`:            `"x"`,
		`{"to":` + nested(1<<16) + `}`:                    ``,
		`{"to":"cut`:                                      ``,
		`{"a":1}{"to":2}`:                                 ``,
		`["to",1]`:                                        ``,
		`[{"to":1}]`:                                      ``,
		``:                                                ``,
	} {
		if got := jsontext.Member(text, "to"); got != want {
			t.Errorf("%.60s: got %.60s, want %s", text, got, want)
		}
	}
}

func TestEveryByteIsWrittenAsTheStandardLibraryWritesIt(t *testing.T) {
	for b := range 256 {
		text := "a" + string([]byte{byte(b)}) + "è\u2028\u2029\ufffd😀z"
		want, _ := json.Marshal(text)
		if got := jsontext.AppendString(nil, text); string(got) != string(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,"b",null]}`, "-", "01", "1.", "[1,]", `"\u12"`, "\"\n\"", "nul", " 1e5 ", "NaN",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := jsontext.Parse(text)
		valid := utf8.ValidString(text) && json.Valid([]byte(strings.TrimPrefix(text, "\ufeff")))
		if valid != (err == nil) && !strings.Contains(fmt.Sprint(err), "levels deep") {
			t.Errorf("got %v, but the standard library says valid = %t", err, valid)
		}
	})
}

func FuzzStringsReadAndWriteAsTheStandardLibrarys(f *testing.F) {
	for _, seed := range []string{
		`a`, `\"\\\/\b\f\n\r\t`, `\u00e8\ud83d\ude00`, `\ud83d`, `\ud83d\u0041`, `\ude00\ud83d`, `\u+123`, "è<\u2028",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		var want, back string
		quoted := `"` + content + `"`
		v, err := jsontext.Walk(quoted, jsontext.Strict, nil)
		if valid := json.Unmarshal([]byte(quoted), &want) == nil &&
			utf8.ValidString(content); valid != (err == nil) || valid && v.Text() != want {
			t.Fatalf("%s is %q (%v), want %q", quoted, v.Text(), err, want)
		}
		if written := jsontext.AppendString(nil, want); json.Unmarshal(written, &back) != nil || back != want {
			t.Errorf("%q is written as %s", want, written)
		}
	})
}
