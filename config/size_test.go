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

func TestReadingStopsOnceThereAreMoreFaultsThanAreReported(t *testing.T) {
	const entries = 20 * mostRemarks
	for _, key := range []string{"users", "listeners", "bridges"} {
		f := &file{name: "a.yaml"}
		f.config(f.root([]byte(key+": ["+strings.Repeat("a,", entries)+"]")), Overrides{})
		faults := strings.Split(f.err().Error(), "\n")
		if len(faults) != mostRemarks+1 || faults[mostRemarks] != "a.yaml: there are more than these 1000" {
			t.Errorf("%s has %d faults, of which the last is %q", key, len(faults), faults[len(faults)-1])
		}
		if f.values > 2*entries {
			t.Errorf("%d values were read of %s", f.values, key)
		}
	}
}

func BenchmarkTheLongestFaultyList(b *testing.B) {
	text := []byte("users: [" + strings.Repeat("a,", maxValues-10) + "]")
	for b.Loop() {
		if _, err := Parse("a.yaml", text, Overrides{}); err == nil {
			b.Fatal("it was accepted")
		}
	}
}
