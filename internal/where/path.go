package where

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A Path leads to a field: keys and indexes joined by dots, with `\.` for a
// dot inside a key, and * for any element or member.
type Path string

// wholePayload is the path of the payload itself, as text.
const wholePayload Path = "."

// Check refuses a path that has an empty step.
func (p Path) Check() error {
	for start := 0; p != wholePayload && start <= len(p); {
		end := p.stepEnd(start)
		if end == start {
			return errors.New(`a path is keys joined by dots, as in "ENERGY.Power", or "." for the whole payload`)
		}
		start = end + 1
	}
	return nil
}

var (
	jsonPathFilter = regexp.MustCompile(`\[\s*\?`)
	bitMask        = regexp.MustCompile(`^\(?(.*[^\\\s])\s*&\s*(0[xX][[:xdigit:]]+|\d+)\)?$`)
)

// CheckSyntax refuses an expression of another language, which would be taken for
// a key that no payload has. It is for new requests: a stored wait must still open.
func (p Path) CheckSyntax() error {
	if !strings.ContainsAny(string(p), "?&") {
		return nil
	}
	if jsonPathFilter.MatchString(string(p)) {
		return errors.New(`a path has no JSONPath filters; use * for the element, and a test to choose it, ` +
			`as in {"values.*.id":"temp","values.*.v":{"gt":80}}; if the ? is part of a key, write \?`)
	}
	if parts := bitMask.FindStringSubmatch(string(p)); parts != nil {
		return fmt.Errorf(`a path has no arithmetic; to test bits write {%.80q:{"bits_set":%.20q}}, or bits_clear; `+
			`if the & is part of a key, write \&`, strings.TrimSpace(parts[1]), parts[2])
	}
	return nil
}

// stepEnd returns where the key or index at start ends.
func (p Path) stepEnd(start int) int {
	end := start
	for end < len(p) && (p[end] != '.' || end > 0 && p[end-1] == '\\') {
		end++
	}
	return end
}

var unescapeKey = strings.NewReplacer(`\.`, ".", `\&`, "&", `\?`, "?")

// asKey returns the key that all of p spells.
func (p Path) asKey() string {
	if strings.IndexByte(string(p), '\\') < 0 {
		return string(p)
	}
	return unescapeKey.Replace(string(p))
}

// A route is a path that has been taken apart at its stars: paths without any,
// joined by star. An empty one stays where it is.
type route string

// star is in no path, since it is not UTF-8.
const star = "\xff"

func (p Path) route() route {
	if !strings.Contains(string(p), "*") {
		return route(p)
	}
	p = Path(strings.NewReplacer(".[*].", ".*.", "[*].", ".*.", "[*]", ".*.").Replace(string(p)))
	var r strings.Builder
	for start, dot := 0, ""; start < len(p); {
		end := p.stepEnd(start)
		switch step := string(p[start:end]); step {
		case "":
		case "*":
			r.WriteString(star)
			dot = ""
		default:
			r.WriteString(dot + step)
			dot = "."
		}
		start = end + 1
	}
	return route(r.String())
}

// cut splits r at its first star.
func (r route) cut() (first Path, rest route, starred bool) {
	before, after, starred := strings.Cut(string(r), star)
	return Path(before), route(after), starred
}

var bracketsToDots = strings.NewReplacer(star+"[", star, "[", ".", "]", "")

// canonical is the same for every spelling of a route.
func (r route) canonical() string {
	spelt := string(r)
	if rest, rooted := strings.CutPrefix(spelt, "$"); rooted &&
		rest != "" && strings.IndexByte(".["+star, rest[0]) >= 0 {
		spelt = rest
	}
	return strings.TrimPrefix(bracketsToDots.Replace(spelt), ".")
}

// alignedWith respells r as other does, up to the last star that they share.
// Both then range over the very same elements.
func (r route) alignedWith(other route) route {
	mine, others := strings.Split(string(r), star), strings.Split(string(other), star)
	a, b := strings.Split(r.canonical(), star), strings.Split(other.canonical(), star)
	for i := 0; i < min(len(a), len(b))-1 && a[i] == b[i]; i++ {
		mine[i] = others[i]
	}
	return route(strings.Join(mine, star))
}
