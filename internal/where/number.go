package where

import (
	"cmp"
	"strconv"
	"strings"
)

// A number is held exactly, as sign × 0.digits × 10^exponent. Equal numbers are
// equal structs, however they were spelled.
type number struct {
	sign     int
	digits   string // no leading or trailing zeros
	exponent int64
}

// parseNumber reads text if all of it is one decimal number: 00412.0750, .4, +5,
// 5., 1e3 or 18,5. It does not guess whether 1,234 has thousands or a fraction.
func parseNumber(text string) (number, bool) {
	n := number{sign: 1}
	if text != "" && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			n.sign = -1
		}
		text = text[1:]
	}
	var fraction string
	whole, rest := cutDigits(text)
	if rest != "" && (rest[0] == '.' || rest[0] == ',') {
		comma := rest[0] == ','
		fraction, rest = cutDigits(rest[1:])
		if comma && (whole == "" || fraction == "" || len(fraction) == 3) {
			return number{}, false
		}
	}
	if whole == "" && fraction == "" || rest != "" && rest[0] != 'e' && rest[0] != 'E' {
		return number{}, false
	}
	if rest != "" {
		var err error
		n.exponent, err = strconv.ParseInt(rest[1:], 10, 48)
		if err != nil {
			return number{}, false
		}
	}
	fraction = strings.TrimRight(fraction, "0")
	digits := strings.TrimLeft(strings.TrimLeft(whole, "0")+fraction, "0")
	if digits == "" {
		return number{}, true
	}
	n.exponent += int64(len(digits) - len(fraction))
	n.digits = strings.TrimRight(digits, "0")
	return n, true
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (n number) compare(m number) int {
	switch {
	case n.sign != m.sign:
		return cmp.Compare(n.sign, m.sign)
	case n.exponent != m.exponent:
		return n.sign * cmp.Compare(n.exponent, m.exponent)
	}
	return n.sign * strings.Compare(n.digits, m.digits)
}
