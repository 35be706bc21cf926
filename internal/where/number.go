package where

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A number is a JSON number held exactly, as sign × 0.digits × 10^exponent.
// Equal numbers are equal structs, however they were spelled.
type number struct {
	sign     int
	digits   string // no leading or trailing zeros
	exponent int64
}

// parseNumber reads text if all of it is one JSON number.
func parseNumber(text string) (number, bool) {
	unsigned, negative := strings.CutPrefix(text, "-")
	if unsigned == "" || !isDigit(unsigned[0]) || !isDigit(text[len(text)-1]) || !gjson.Valid(text) {
		return number{}, false
	}
	n := number{sign: 1}
	if negative {
		n.sign = -1
	}
	if e := strings.IndexAny(unsigned, "eE"); e >= 0 {
		exponent, err := strconv.ParseInt(unsigned[e+1:], 10, 48)
		if err != nil {
			return number{}, false
		}
		unsigned, n.exponent = unsigned[:e], exponent
	}
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return number{}, true
	}
	n.exponent += int64(len(digits) - len(fraction))
	n.digits = strings.TrimRight(digits, "0")
	return n, true
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (n number) compare(m number) int {
	if n.sign != m.sign {
		return cmp.Compare(n.sign, m.sign)
	}
	return n.sign * cmp.Or(cmp.Compare(n.exponent, m.exponent), cmp.Compare(n.digits, m.digits))
}
