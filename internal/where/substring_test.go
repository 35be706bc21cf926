package where

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

// searchedOut finds a long text, and makes out that searching it has taken long.
func searchedOut(body string, path Path) value {
	payload := NewPayload([]byte(body))
	v := payload.find(path).either()
	v.notes.substrings.spent = time.Hour
	return v
}

func TestSortedSuffixesFindTheSameSubstrings(t *testing.T) {
	var text strings.Builder
	for n := 0; n < 3000; n += 3 {
		fmt.Fprintf(&text, "è%d;", n)
	}
	for path, body := range map[Path]string{".": text.String(), "log": `{"log":` + strconv.QuoteToASCII(text.String()) + `}`} {
		v := searchedOut(body, path)
		for n := range 1000 {
			for part, want := range map[string]bool{fmt.Sprintf("è%d;", n): n%3 == 0, "": true} {
				if v.hasSubstring(v.field().spelt, part) != want {
					t.Fatalf("%s contains %q: want %t", path, part, want)
				}
			}
		}
		if v.notes.substrings.suffixes == nil {
			t.Errorf("%s was not sorted", path)
		}
	}
}

func TestNothingInAVeryLongPayloadIsSorted(t *testing.T) {
	text := strconv.Quote(strings.Repeat("x", longestSorted/2))
	body := fmt.Sprintf(`{"a":%s,"b":[%s],"c":%q}`, text, text, "["+text+"]")
	for _, path := range []Path{"a", "b.0", "c.0"} {
		v := searchedOut(body, path)
		if !v.hasSubstring(v.field().spelt, "xx") || v.notes.substrings.suffixes != nil {
			t.Errorf("%s was sorted, or not searched", path)
		}
	}
}
