package main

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

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// writeText writes others' text: unchanged to a pipe, and harmless to a terminal.
func writeText(out io.Writer, text string) error {
	if isTerminal(out) {
		text = harmless(text)
	}
	_, err := io.WriteString(out, text)
	return err
}

// harmless spells out, as Go escapes, whatever in text could control a
// terminal. Line feeds and tabs stay.
func harmless(text string) string {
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

// shellWord quotes text for a command that people may paste into a shell.
func shellWord(text string) string {
	if isPlainWord(strings.ReplaceAll(text, "=", "-")) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// note writes a line for people. What it quotes cannot control their terminal.
func note(stderr io.Writer, format string, args ...any) {
	fmt.Fprintln(stderr, "attesa:", harmless(fmt.Sprintf(format, args...)))
}

// isPlainWord reports whether text is clear without quotes.
func isPlainWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N) && !strings.ContainsRune("-_./:", r)
	})
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// oneLine keeps others' text from controlling the terminal or forging a row.
func oneLine(text string) string { return lineBreaks.Replace(harmless(text)) }
