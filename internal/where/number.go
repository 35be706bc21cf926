package where

import (
	"cmp"
	"strconv"
	"strings"
)

// A number is held exactly, as sign × 0.digits × 10^exponent. Equal numbers are
// equal structs, however they were spelled.
type number struct {
	scale  int64  // sign × (exponent + bias), which orders as the numbers do; 0 for zero
	digits string // no leading or trailing zeros
}

// bias is more than any exponent is below zero.
const bias = 1 << 60

// parseNumber reads text if all of it is one decimal number: 00412.0750, .4, +5,
// 5., 1e3 or 18,5. It does not guess whether 1,234 has thousands or a fraction.
func parseNumber(text string) (number, bool) {
	sign, exponent := int64(1), int64(0)
	if text != "" && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = -1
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
		exponent, err = strconv.ParseInt(rest[1:], 10, 48)
		if err != nil {
			return number{}, false
		}
	}
	fraction = strings.TrimRight(fraction, "0")
	digits := strings.TrimLeft(strings.TrimLeft(whole, "0")+fraction, "0")
	if digits == "" {
		return number{}, true
	}
	exponent += int64(len(digits) - len(fraction))
	return number{sign * (exponent + bias), strings.TrimRight(digits, "0")}, true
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
	case n.scale != m.scale:
		return cmp.Compare(n.scale, m.scale)
	case n.scale < 0:
		return strings.Compare(m.digits, n.digits)
	}
	return strings.Compare(n.digits, m.digits)
}
