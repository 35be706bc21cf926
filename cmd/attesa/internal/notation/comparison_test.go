package notation

import "testing"

func TestATestIsSpelledAsItIsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"s=ok":                  `{"s":{"eq":"ok"}}`,
		"faults lacks door":     `{"faults":{"lacks":"door"}}`,
		`. contains "a = b"`:    `{".":{"contains":"a = b"}}`,
		"status bits_set 0x20":  `{"status":{"bits_set":"0x20"}}`,
		"my flags bits_clear 3": `{"my flags":{"bits_clear":3}}`,
		`s in ["a",2]`:          `{"s":{"in":["a",2]}}`,
		"error exists false":    `{"error":{"exists":false}}`,
		"power in W>5":          `{"power in W":{"gt":5}}`,
		`s="it lacks 5"`:        `{"s":{"eq":"it lacks 5"}}`,
	} {
		got, err := comparisonAsJSON(typed)
		if err != nil || got != want {
			t.Errorf("%s is sent as %s (%v), want %s", typed, got, err, want)
		}
		if spelled := spellTests("", []byte(want)); spelled != typed {
			t.Errorf("%s is spelled %s", typed, spelled)
		}
	}
}
