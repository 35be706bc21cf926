package notation

import (
	"testing"
)

func TestASlipInAFilterGetsItsLikelySpelling(t *testing.T) {
	for filter, want := range map[string]string{
		"tele/*/LWT":     "tele/+/LWT",
		"tele/plug*/LWT": "tele/+/LWT",
		"wkf/*":          "wkf/#",
		"wkf/**":         "wkf/#",
		"wkf/>":          "wkf/#",
		"wkf/":           "wkf/#",
		"wkf.>":          "wkf",
		">":              "*",
		`"wkf.order"`:    "wkf.order",
		"'tele/*/LWT'":   "tele/+/LWT",
		"“wkf”":          "wkf",
		"wkf\u00a0":      "wkf",
	} {
		if got, slips := likelyFilter(filter); got != want || slips == nil {
			t.Errorf("%s is taken for %s (%q), want %s", filter, got, slips, want)
		}
	}
	for _, filter := range []string{
		"wkf", "*", "door.*.opened", `a.\*`, "tele/+/LWT", "wkf/#", "/leading", "te/+///cmd/#", "bob's room/light",
		`"`, `""`,
	} {
		if _, slips := likelyFilter(filter); slips != nil {
			t.Errorf("%s is sound, but %q", filter, slips)
		}
	}
}
