package mosquitto

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/textfile"
)

// A line is one that is neither blank nor a comment. A nil line is an option
// that was not given.
type line struct {
	report *report
	file   string
	number int
	key    string // its first word, or nothing if that could be a secret
	value  string // the rest
}

// readLines leaves each line whole, in its value.
func readLines(r *report, path string) ([]*line, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var lines []*line
	for i, text := range strings.Split(string(text), "\n") {
		l := &line{report: r, file: path, number: i + 1, value: strings.Trim(text, blanks+"\r")}
		switch {
		case strings.ContainsAny(l.value, "\x00\r"):
			return nil, errors.New("it is not plain text; save it as UTF-8, with LF or CRLF at the end of each line")
		case l.value != "" && l.value[0] != '#':
			lines = append(lines, l)
		}
	}
	return lines, nil
}

const blanks = " \t"

func cutWord(text string) (word, rest string) {
	if i := strings.IndexAny(text, blanks); i >= 0 {
		return text[:i], strings.TrimLeft(text[i:], blanks)
	}
	return text, ""
}

func (l *line) about(format string, args ...any) Note {
	text := fmt.Sprintf(format, args...)
	if l.key != "" {
		text = l.key + ": " + text
	}
	return Note{l.file, l.number, text}
}

// note says what is lost of a line, if there is one.
func (l *line) note(format string, args ...any) {
	if l != nil {
		l.report.notes = append(l.report.notes, l.about(format, args...))
	}
}

// fail stops the import because of a line, if there is one.
func (l *line) fail(format string, args ...any) {
	if l != nil {
		l.report.faults = append(l.report.faults, l.about(format, args...))
	}
}

// failToRead is fail for a line that starts with no known word, which it does not quote.
func (l *line) failToRead(expected string) {
	if strings.Contains(l.key, "\u00a0") {
		expected = "there is a no-break space (U+00A0) here; type a plain space instead"
	}
	l.key = ""
	l.fail("%s", expected)
}

func (l *line) place() string { return fmt.Sprintf("%s:%d", l.file, l.number) }

func (l *line) text() string {
	if l == nil {
		return ""
	}
	return l.value
}

// words stops at a comment.
func (l *line) words() []string {
	words := strings.Fields(l.text())
	if i := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); i >= 0 {
		return words[:i]
	}
	return words
}

func (l *line) word() string {
	word, _ := cutWord(l.text())
	return word
}

func (l *line) isTrue() bool {
	word := strings.ToLower(l.word())
	if !slices.Contains([]string{"true", "1", "false", "0"}, word) {
		l.fail("expected true or false")
	}
	return word == "true" || word == "1"
}

// integer is 0 if the line is absent or faulty.
func (l *line) integer() int64 {
	n, err := strconv.ParseInt(l.word(), 10, 64)
	if err != nil {
		l.fail("expected a whole number")
		return 0
	}
	return n
}

// path returns the absolute path that a line names. Mosquitto starts a relative
// one at its working directory, which is taken to be home or else this process's.
func (l *line) path(home string) string {
	if l == nil || filepath.IsAbs(l.value) {
		return l.text()
	}
	here, hereErr := filepath.Abs(l.value)
	beside, besideErr := filepath.Abs(filepath.Join(home, l.value))
	if err := errors.Join(hereErr, besideErr); err != nil {
		l.fail("%v", err)
	}
	hereInfo, hereErr := os.Stat(here)
	besideInfo, besideErr := os.Stat(beside)
	switch {
	case hereErr == nil && errors.Is(besideErr, fs.ErrNotExist):
		return here
	case hereErr == nil && besideErr == nil && !os.SameFile(hereInfo, besideInfo):
		l.fail("this could be %s or %s; write the whole path", beside, here)
	}
	return beside
}

// lines reads the file that a line names.
func (l *line) lines(home string) []*line {
	path := l.path(home)
	lines, err := readLines(l.report, path)
	if err != nil {
		l.fail("cannot read %s: %v", path, err)
	} else if lines == nil {
		l.note("%s is empty, and so allows nothing", path)
	}
	return lines
}
