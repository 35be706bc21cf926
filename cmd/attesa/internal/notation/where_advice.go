package notation

import (
	"regexp"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
)

// This file warns of a TEST that is legal, and almost certainly not meant.

var (
	conjunction = regexp.MustCompile(`\s*(?:&&|[,;]|\s(?i:and)\s)\s*`)
	disjunction = regexp.MustCompile(`\|\||\s(?i:or)\s`)
)

// adviceOnTest returns what to say of a TEST that was probably meant otherwise, or "".
func adviceOnTest(flag, text string) string {
	if isObject(text) {
		return ""
	}
	if bare := withoutQuotes(text); bare != text && isComparison(bare) {
		return "The quotes are part of the test. Did you mean " + flag + " " + terminal.ShellWord(bare) + "?"
	}
	c, _ := splitComparison(text)
	if _, quoted := jsonText(c.value); quoted { // on purpose
		return ""
	}
	if w, ok := splitAtWord(text); ok && w != c && (w.operator == "contains" || w.operator == "lacks") {
		quoted := w.path + w.sign + jsonString(w.value)
		return "All before the sign is the path. Did you mean " + flag + " " + terminal.ShellWord(quoted) + "?"
	}
	if parts := conjunction.Split(text, -1); len(parts) > 1 && areComparisons(parts) {
		for i, part := range parts {
			parts[i] = flag + " " + terminal.ShellWord(part)
		}
		return "All after the first sign is one value. Did you mean " + strings.Join(parts, " ") + "?"
	}
	alternatives := disjunction.Split(text, -1)
	if len(alternatives) > 1 && (strings.Contains(text, "||") || isComparison(alternatives[1])) {
		return `All after the first sign is one value. ` +
			`For either of two values, give '{"PATH":{"in":["a","b"]}}'; for either of two tests, any_of in --request.`
	}
	if bare := withoutQuotes(c.value); bare != c.value {
		likely := terminal.ShellWord(c.path + c.sign + bare)
		return "The quotes are part of the value. Did you mean " + flag + " " + likely + "?"
	}
	return ""
}

func isComparison(text string) bool {
	c, ok := splitComparison(text)
	return ok && c.path != ""
}

func areComparisons(texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !isComparison(text) })
}
