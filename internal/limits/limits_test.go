package limits_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

func TestEveryLimitHasADefault(t *testing.T) {
	for field, value := range reflect.ValueOf(limits.Default()).Fields() {
		if value.Int() <= 0 && field.Name != "Memory" {
			t.Errorf("%s has none", field.Name)
		}
	}
}

func TestASizeIsSpelledInItsLargestExactUnit(t *testing.T) {
	for size, want := range map[limits.Bytes]string{
		0:          "0B",
		1025:       "1025B",
		64 << 10:   "64KiB",
		1536 << 10: "1536KiB",
		8 << 20:    "8MiB",
		2 << 30:    "2GiB",
	} {
		if size.String() != want {
			t.Errorf("got %s, want %s", size, want)
		}
	}
}

func TestATopicOverALimitIsRefusedByThatLimitsName(t *testing.T) {
	l := limits.Limits{MaxTopicLength: 7, MaxTopicDepth: 3}
	for topic, want := range map[string]string{
		"a/b/cde":   "<nil>",
		"a/b/cde/#": "<nil>",
		"a/b/cdef":  "limits.max_topic_length",
		"a/b/c/d":   "limits.max_topic_depth",
		"///":       "limits.max_topic_depth",
	} {
		if got := fmt.Sprint(l.CheckTopic(topic)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", topic, got, want)
		}
	}
}
