package notation

import (
	"strings"
	"testing"
)

func TestASlipInATestGetsItsLikelySpelling(t *testing.T) {
	for test, want := range map[string]string{
		"a=1 && b=2": "--where a=1 --where b=2?", "a=1&&b>2&&c=3": "--where a=1 --where 'b>2' --where c=3?",
		"a=1 AND b=2":    "--where a=1 --where b=2?",
		"a=1,b=2":        "--where a=1 --where b=2?",
		`a="x" && b="y"`: `--where 'a="x"' --where 'b="y"'?`,
		"a=1 || a=2":     `"in"`,
		"a=1||2":         `"in"`,
		"a=1 or b=2":     "any_of",
		"'a=1'":          "--where a=1?",
		"s='ok'":         "--where s=ok?",
	} {
		if got := adviceOnTest("--where", test); !strings.Contains(got, want) {
			t.Errorf("%s gets %q, want %s", test, got, want)
		}
	}
	for _, test := range []string{
		"a=1", "t=18,5", "url=a?b=c&d=e", "dish=fish and chips", "s=this or that",
		`s="a=1 && b=2"`, `{"s":"a=1 && b=2"}`, ".=<b>",
	} {
		if got := adviceOnTest("--where", test); got != "" {
			t.Errorf("%s is sound, but gets %q", test, got)
		}
	}
}

func TestAThresholdIsANumberAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]string{
		".5":   "0.5",
		"-.5":  "-0.5",
		"5.":   "5",
		"+5":   "5",
		"007":  "7",
		"0":    "0",
		"100":  "100",
		"0.05": "0.05",
		"1e3":  "1e3",
		".":    ".",
		"":     "",
		"5,5":  "5,5",
	} {
		if got := asJSONNumber(text); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestATestInAnotherLanguageIsRefusedWithOurSpelling(t *testing.T) {
	for test, want := range map[string]string{
		"status&32!=0":              "mean --from 'status bits_set 32'?",
		"status & 0x20":             "mean --from 'status bits_set 0x20'?",
		"(a.b & 0b110) == 6":        "mean --from 'a.b bits_set 6'?",
		".&3=0":                     "mean --from '. bits_clear 3'?",
		"status&6!=0":               "all of those bits set",
		`$[?(@.id=="temp")].v>80`:   "--from 'values.*.id=temp'",
		`$.values[?@.v > 80].id=ok`: "--from 'values.*.id=temp'",
	} {
		if err := refuseForeignTest("--from", test); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gets %v, want %s", test, err, want)
		}
	}
	for _, test := range []string{
		"R&D=1", `a\&1=2`, `a[\?]=2`, "url=a&1", "s=[?]", `s contains "[?"`, "s lacks a&1", "s lacks [?]",
	} {
		if err := refuseForeignTest("--where", test); err != nil {
			t.Errorf("%s is sound, but gets %v", test, err)
		}
	}
}
