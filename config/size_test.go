package config

import (
	"strings"
	"testing"
)

func TestAFileOfTooManyValuesIsRefusedBeforeItIsParsed(t *testing.T) {
	for _, entry := range []string{"a,", "- a\n", "a: b\n", "? a\n", "[", "-\u0085"} {
		text := "users: " + strings.Repeat(entry, maxValues+1) // not even YAML, which parsing would say
		if _, err := Parse("a.yaml", []byte(text), Overrides{}); err == nil ||
			!strings.Contains(err.Error(), "values") {
			t.Errorf("many of %q gave %.200v", entry, err)
		}
	}
}

func TestSignsInsideNamesAreNoValues(t *testing.T) {
	if n := mostValues([]byte("- name: plug-a4:cf:12-1\n")); n != 2 {
		t.Errorf("counted %d", n)
	}
}
