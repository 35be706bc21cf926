package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/base/textfile"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// scalar returns the text as it was typed, whatever type YAML would give it,
// so that a user named 007 or no keeps that name.
func (v value) scalar() (text string, ok bool) {
	if !v.has(yaml.ScalarNode, "one value, not a list or a section") {
		return "", false
	}
	if v.node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(v.node.Tag, "!!") {
		v.fail(`"!" starts a YAML tag, and none is supported; if it is text, put it in quotes`)
		return "", false
	}
	return v.node.Value, true
}

func (v value) text() string {
	text, _ := v.scalar()
	return text
}

func (v value) is(word string) bool { return v.given() && strings.EqualFold(v.node.Value, word) }

func (v value) oneOf(words ...string) string {
	text, ok := v.scalar()
	text = strings.ToLower(text)
	if ok && !slices.Contains(words, text) {
		v.fail("expected one of %s", strings.Join(words, ", "))
	}
	return text
}

func (v value) boolean() bool {
	text, ok := v.scalar()
	text = strings.ToLower(text)
	yes := slices.Contains([]string{"true", "yes", "on"}, text)
	if ok && !yes && !slices.Contains([]string{"false", "no", "off"}, text) {
		v.fail("expected true or false")
	}
	return yes
}

// integer reports false if v is absent or faulty.
func (v value) integer(least, most int) (int, bool) {
	text, ok := v.scalar()
	n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if ok && (err != nil || n < least || n > most) {
		v.fail("expected a whole number from %d to %d, in digits only", least, most)
		return 0, false
	}
	return n, ok
}

var bareNumber = regexp.MustCompile(`^\+?[\d.]{1,25}$`)

// duration is above zero unless v is absent or faulty.
func (v value) duration() time.Duration { return v.durationOr("") }

// durationOr names, in its fault, the word that the key takes beside durations.
func (v value) durationOr(word string) time.Duration {
	text, ok := v.scalar()
	d, err := duration.Parse(text)
	switch {
	case !ok:
	case err != nil && word != "":
		v.fail("%v; or write %s", err, word)
	case err != nil:
		v.fail("%v", err)
	case bareNumber.MatchString(text):
		v.fail("a duration needs a unit, as in %ss, %[1]sm or %[1]sh", text)
	case d > wire.MaxTimeout:
		v.fail("a duration can be at most 100 years")
	default:
		return d
	}
	return 0
}

var (
	sizeSyntax = regexp.MustCompile(`^(\d[\d_]*)(\.\d+)? ?([a-z]*)$`)
	sizeUnits  = map[string]limits.Bytes{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"kib": limits.KiB, "mib": limits.MiB, "gib": limits.GiB,
	}
)

// size is 0 if v is absent or faulty.
func (v value) size(least, most limits.Bytes) limits.Bytes {
	text, ok := v.scalar()
	if !ok {
		return 0
	}
	parts := sizeSyntax.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || sizeUnits[parts[3]] == 0 || parts[2] != "" && sizeUnits[parts[3]] == 1 {
		v.fail("expected a size such as 64KiB, 8MiB, 1GB or a whole number of bytes")
		return 0
	}
	n, _ := strconv.ParseFloat(strings.ReplaceAll(parts[1], "_", "")+parts[2], 64) // infinite if too large
	n *= float64(sizeUnits[parts[3]])
	if n < float64(least) || n > float64(most) {
		v.fail("expected a size from %s to %s", least, most)
		return 0
	}
	return limits.Bytes(n + 0.5)
}

// path resolves what the file names against the file's own directory.
func (v value) path() string {
	path := v.text()
	if path == "" || v.line == 0 || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(v.file.name), path)
}

// content reads the text file that v names.
func (v value) content() (text []byte, ok bool) {
	if _, ok := v.scalar(); !ok {
		return nil, false
	}
	text, err := textfile.Read(v.path())
	if err != nil {
		v.fail("cannot read the file: %v%s", err, v.lookedIn())
	}
	return text, err == nil
}

func (v value) lookedIn() string {
	if v.path() == v.text() || filepath.Dir(v.file.name) == "." {
		return ""
	}
	return "; a relative path starts at " + filepath.Dir(v.file.name)
}
