package duration_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
)

const day = 24 * time.Hour

func TestDurationsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "1h30m": 90 * time.Minute, "+1.5s": 1500 * time.Millisecond, "3µs": 3000,
		"2d": 2 * day, "1w": 7 * day, "1.5d": 36 * time.Hour, "1w2d3h": 9*day + 3*time.Hour,
		"1 min":             time.Minute,
		"2 Hours 5 minutes": 125 * time.Minute,
		"10\u00a0s":         10 * time.Second,
		" 30S\r\n":          30 * time.Second,
		"90":                90 * time.Second,
		".5":                500 * time.Millisecond,
		"0.3":               300 * time.Millisecond,
		"5.":                5 * time.Second,
		"0h5m":              5 * time.Minute,
	} {
		if got, err := duration.Parse(text); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"0": "above zero", "0s": "above zero", "-1s": "above zero", "-5": "above zero", "0.1ns": "above zero",
		"": "such as", "soon": "such as", ".": "such as", "1.2.3s": "such as", "1s!": "such as", "--1s": "such as",
		"1,5s": "comma", "01:30": "colons", "1h30": "30 has no unit", "1 000s": "1 has no unit",
		"1 month": `"month" is no unit`, "1y": `"y" is no unit`, "6M": "minutes or months",
		"9999999w": "292 years", "99999999999999999999": "292 years", "15000w15000w": "292 years",
	} {
		if got, err := duration.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestFormatLeavesOutWhatIsZero(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"0s":    0,
		"250ms": 250 * time.Millisecond,
		"2m":    2 * time.Minute,
		"1m10s": 70 * time.Second,
		"14d":   14 * day,
		"1d5s":  day + 5*time.Second,
	} {
		if got := duration.Format(d); got != want {
			t.Errorf("%v is written %q, want %q", d, got, want)
		}
	}
}

func TestWhatGoOrFormatWritesIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		want := time.Duration(1 + random.Int64N(math.MaxInt64>>random.IntN(62)))
		for _, text := range []string{want.String(), duration.Format(want)} {
			if got, err := duration.Parse(text); got != want || err != nil {
				t.Fatalf("%q is %v, %v; want %v", text, got, err, want)
			}
		}
	}
}
