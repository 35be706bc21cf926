package terminal

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Is reports whether w is a terminal.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Write writes others' text: unchanged to a pipe, and harmless to a terminal.
func Write(out io.Writer, text string) error {
	if Is(out) {
		text = Harmless(text)
	}
	_, err := io.WriteString(out, text)
	return err
}

// Harmless spells out, as Go escapes, whatever in text could control a
// terminal. Line feeds and tabs stay.
func Harmless(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}

// ShellWord quotes text for a command that people may paste into a shell.
func ShellWord(text string) string {
	if IsPlainWord(strings.ReplaceAll(text, "=", "-")) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Note writes a line for people. What it quotes cannot control their terminal.
func Note(stderr io.Writer, format string, args ...any) {
	fmt.Fprintln(stderr, "attesa:", Harmless(fmt.Sprintf(format, args...)))
}

// IsPlainWord reports whether text is clear without quotes.
func IsPlainWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N) && !strings.ContainsRune("-_./:", r)
	})
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// OneLine keeps others' text from controlling the terminal or forging a row.
func OneLine(text string) string { return lineBreaks.Replace(Harmless(text)) }

// Terminal controls. With wrapping off, a line of any length is erased whole.
const (
	EraseLine = "\r\x1b[K"
	WrapOff   = "\x1b[?7l"
	WrapOn    = "\x1b[?7h"
)
