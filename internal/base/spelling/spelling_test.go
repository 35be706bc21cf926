package spelling_test

import (
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/base/spelling"
)

func TestOnlyASlipOfTheHandGetsASuggestion(t *testing.T) {
	known := []string{"id", "timeout", "reply_to", "max_reply", "any_of", "all_of"}
	for typed, want := range map[string]string{
		"timout":  "timeout",
		"tiemout": "timeout",
		"TIMEOUT": "timeout",
		"replyTo": "reply_to",
		"al_of":   "all_of",
		"ids":     "id",
		"":        "", "qos": "", "deadline": "", strings.Repeat("timeout", 1<<16): "",
	} {
		if got, ok := spelling.Closest(typed, known); got != want || ok != (want != "") {
			t.Errorf("%.20q: got %q, %t; want %q", typed, got, ok, want)
		}
	}
}
