package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// maxValues bounds a file, and what aliases can multiply it into.
const maxValues = 1_000_000

// A file is one configuration being read, and what was found wrong with it so far.
type file struct {
	name             string
	faults, warnings remarks
	values           int
	certificates     []Certificate
}

func (f *file) fail(line int, format string, args ...any) {
	f.faults.add(line, fmt.Sprintf(format, args...))
}

// err joins the faults.
func (f *file) err() error {
	var errs []error
	for _, fault := range f.faults.sorted(f.name) {
		errs = append(errs, errors.New(fault))
	}
	return errors.Join(errs...)
}

// root parses the file's one document. It is absent if there is none.
func (f *file) root(text []byte) value {
	root := value{file: f}
	if mostValues(text) > maxValues {
		f.fail(1, "the file has more than %d values, far more than a configuration needs; is it the right file?",
			maxValues)
		return root
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				f.syntaxFault(strings.Split(string(text), "\n"), err)
			}
			return root
		}
		next := root.child("", document.Content[0].Line, document.Content[0])
		switch {
		case !next.given():
		case root.given():
			f.fail(document.Line, `a second YAML document starts here; remove the "---" and keep one configuration`)
			return root
		default:
			root = next
		}
	}
}

var (
	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

// syntaxFault names the cause of the errors that people make most.
func (f *file) syntaxFault(lines []string, err error) {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // the library leaves out line 1
	line, problem := max(line, 1), parts[2]
	first := func(has func(string) bool) int { return slices.IndexFunc(lines, has) + 1 }

	if n := first(isNotText); n > 0 {
		f.fail(n, "this line is not plain UTF-8 text; save the file as UTF-8")
	} else if n := first(isIndentedByTab); n > 0 {
		f.fail(n, "this line is indented with a tab; YAML allows only spaces")
	} else if n := first(func(l string) bool { return pasted(l) != "" }); n > 0 && n <= line+1 {
		f.fail(n, "%s", pasted(lines[n-1]))
	} else if anchor := unknownAnchor.FindStringSubmatch(problem); anchor != nil {
		n := first(func(l string) bool { return strings.Contains(l, "*"+anchor[1]) })
		f.fail(max(n, 1), `"*" starts an alias, and no anchor above has this name; if it is text, put it in quotes`)
	} else if problem == "did not find expected alphabetic or numeric character" {
		f.fail(line, `text that starts with "*" or "&" needs quotes, as in receive: ["*"]`)
	} else {
		f.fail(line, "not valid YAML, here or just below: %s", problem)
	}
}

// pasted names what copying from a page or a word processor left in unquoted
// text, if anything. YAML would take it as part of a name, and a grant would
// then match nothing.
func pasted(text string) (cause string) {
	switch {
	case strings.HasPrefix(text, "```"):
		return "this is a Markdown code fence; remove the lines of backticks"
	case strings.Contains(text, "\u00a0"):
		return "there is a no-break space (U+00A0) here; type a plain space instead"
	case strings.IndexAny(text, "“”‘’") == 0:
		return `YAML does not know curly quotes; type plain ones (")`
	}
	return ""
}

func isNotText(line string) bool {
	return !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool {
		return unicode.IsControl(r) && r != '\t' && r != '\r'
	})
}

func isIndentedByTab(line string) bool {
	return strings.HasPrefix(strings.TrimLeft(line, " -"), "\t")
}
