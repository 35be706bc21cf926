// Package duration reads and writes lengths of time as people type them.
package duration

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

var units = map[string]time.Duration{
	"ns": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, // the micro sign, and Greek mu
	"ms":           time.Millisecond,
	"msec":         time.Millisecond,
	"msecs":        time.Millisecond,
	"millisecond":  time.Millisecond,
	"milliseconds": time.Millisecond,
	"s":            time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": week, "week": week, "weeks": week,
}

// The faults that a caller may word for itself.
var (
	ErrNotPositive = errors.New("a duration must be above zero")
	ErrTooLong     = errors.New("a duration can be at most 292 years")
)

var errForm = errors.New("expected a duration such as 500ms, 30s, 10m, 1h30m or 2d")

// Parse reads numbers with units, as in 1h30m, 2d or "1 min", or one bare number
// of seconds. A day is 24 hours. The result is above zero. An error says what is
// wrong without naming the field, and quotes at most a few characters of text.
func Parse(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	negative := strings.HasPrefix(text, "-")
	if negative || strings.HasPrefix(text, "+") {
		text = text[1:]
	}
	switch {
	case text == "":
		return 0, errForm
	case strings.Contains(text, ","):
		return 0, errors.New("a duration has no comma; write it as in 1.5s or 1h30m")
	case strings.Contains(text, ":"):
		return 0, errors.New("a duration has units, not colons; write it as in 1h30m or 1m30s")
	case strings.TrimLeftFunc(text, isNumeric) == "":
		text += "s"
	}

	var total time.Duration
	for text != "" {
		var number, unit string
		number, text = cutWhile(text, isNumeric)
		unit, text = cutWhile(text, unicode.IsLetter)
		d, err := term(number, unit)
		if err != nil {
			return 0, err
		}
		if d > math.MaxInt64-total {
			return 0, ErrTooLong
		}
		total += d
	}
	if negative || total == 0 {
		return 0, ErrNotPositive
	}
	return total, nil
}

func isNumeric(r rune) bool { return '0' <= r && r <= '9' || r == '.' }

// cutWhile splits off the leading runes that belong, and drops the space after them.
func cutWhile(text string, belongs func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, belongs)
	return text[:len(text)-len(rest)], strings.TrimLeftFunc(rest, unicode.IsSpace)
}

// term returns one number's worth of a unit.
func term(number, unitName string) (time.Duration, error) {
	unit, known := units[strings.ToLower(unitName)]
	switch {
	case strings.Trim(number, ".") == "" || strings.Count(number, ".") > 1:
		return 0, errForm
	case unitName == "":
		return 0, fmt.Errorf("%.20s has no unit; write a duration as in 1h30m or 1m30s", number)
	case unitName == "M":
		return 0, errors.New(`"M" could be minutes or months; write m for minutes, or give days, as in 30d`)
	case !known:
		return 0, fmt.Errorf("%.20q is no unit of a duration; the units are ms, s, m, h, d and w", unitName)
	}

	// The standard library scales a decimal exactly, but knows no unit above hours.
	base := min(unit, time.Hour)
	d, err := time.ParseDuration(number + symbols[base])
	if factor := unit / base; err == nil && d <= math.MaxInt64/factor {
		return d * factor, nil
	}
	return 0, ErrTooLong
}

var symbols = map[time.Duration]string{
	time.Nanosecond: "ns", time.Microsecond: "us", time.Millisecond: "ms",
	time.Second: "s", time.Minute: "m", time.Hour: "h", day: "d",
}

// Format writes d exactly, without the units that are zero: 2m, 1m10s, 14d.
// [Parse] reads it back if it is above zero.
func Format(d time.Duration) string {
	var text string
	for _, unit := range []time.Duration{day, time.Hour, time.Minute} {
		if d >= unit {
			text += fmt.Sprintf("%d%s", d/unit, symbols[unit])
			d %= unit
		}
	}
	if d != 0 || text == "" {
		text += d.String()
	}
	return text
}
