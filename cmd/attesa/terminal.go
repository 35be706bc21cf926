package main

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// terminalWidth returns the columns of the terminal that w is, if it is one.
func terminalWidth(w io.Writer) (columns int, isTerminal bool) {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	if columns, _, _ = term.GetSize(int(file.Fd())); columns <= 0 {
		columns = 80
	}
	return columns, true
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
