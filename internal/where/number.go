package where

import (
	"cmp"
	"math/big"
	"math/bits"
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

// parseNumber reads text if all of it is one number: 00412.0750, .4, +5, 5., 1e3,
// 0xA0 or 18,5. It does not guess whether 1,234 has thousands or a fraction.
func parseNumber(text string) (number, bool) {
	sign, exponent := int64(1), int64(0)
	if text != "" && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = -1
		}
		text = text[1:]
	}
	if len(text) > len("0x") && text[0] == '0' && (text[1] == 'x' || text[1] == 'X') {
		text = hexToDecimal(text[2:])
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

// isCount reports whether text is digits with no leading zero: the commonest
// number in a long array, and the quickest to read.
func isCount(text string) bool {
	digits, rest := cutDigits(text)
	return rest == "" && digits != "" && digits[0] != '0'
}

func countOf(digits string) number {
	return number{bias + int64(len(digits)), strings.TrimRight(digits, "0")}
}

// longestHex is the most digits of a number in hex. More are a dump of bytes, and slow to convert.
const longestHex = 64

// hexToDecimal returns nothing unless digits are all hex digits.
func hexToDecimal(digits string) string {
	if len(digits) > longestHex || digits[0] == '-' || digits[0] == '+' {
		return ""
	}
	n, ok := new(big.Int).SetString(digits, 16)
	if !ok {
		return ""
	}
	return n.String()
}

// bits returns the field as a whole number that is not negative and fits in 64 bits.
func (f *field) bits() (n uint64, ok bool) {
	if !f.numeric || f.number.scale <= 0 {
		return 0, f.numeric && f.number.scale == 0
	}
	zeros := f.number.scale - bias - int64(len(f.number.digits))
	n, err := strconv.ParseUint(f.number.digits, 10, 64)
	if err != nil || zeros < 0 {
		return 0, false
	}
	for range zeros {
		var overflow uint64
		overflow, n = bits.Mul64(n, 10)
		if overflow != 0 {
			return 0, false
		}
	}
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
	case n.scale != m.scale:
		return cmp.Compare(n.scale, m.scale)
	case n.scale < 0:
		return strings.Compare(m.digits, n.digits)
	}
	return strings.Compare(n.digits, m.digits)
}
