package where

// This file says when a field is a literal's value, and when it is surely another.
// Between the two lies doubt, where both eq and ne fail.

import (
	"hash/maphash"
	"regexp"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/dense"
	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
)

// equals compares two strings as text, and anything else by what it spells. An
// operand in quotes is a number only as JSON spells one or in hex, so "007" is not 7.
func (f *field) equals(operand *field) bool {
	switch {
	case f.numeric && operand.numeric && (operand.kind == literal || f.kind == literal && spellsNumber(operand.word)):
		return f.number == operand.number
	case operand.word == "" && operand.spelt != "": // trimming would leave nothing of the literal
		return f.scalar() && f.spelt == operand.spelt
	}
	return f.scalar() && f.word == operand.word
}

func spellsNumber(word string) bool {
	return jsontext.Raw(word).IsNumber() || strings.ContainsAny(word, "xX")
}

// differs reports whether f is surely another value than operand.
func (f *field) differs(operand *field) bool {
	switch {
	case f.kind < text || f.equals(operand):
		return false
	case f.kind == array || f.kind == object || f.word == "null":
		return operand.word == "null" || operand.spelt == ""
	}
	if content, ok := unquote(f.word); ok {
		inner := plainField(content)
		return inner.differs(operand)
	}
	n, numeric := operand.asNumber()
	return !numeric || !f.mayBe(n)
}

// asNumber also reads false as 0, and true as 1.
func (f *field) asNumber() (number, bool) {
	switch f.word {
	case "false":
		return parseNumber("0")
	case "true":
		return parseNumber("1")
	}
	return f.number, f.numeric
}

// longestLeadingNumber bounds how much of a text is read for the number that it starts with.
const longestLeadingNumber = 256

var (
	leadingNumber = regexp.MustCompile(`^[+-]?(0[xX][[:xdigit:]]+|(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?)`)
	leadingGroups = regexp.MustCompile(`^[+-]?\d+(,\d{3})+(\.\d+)?`)
)

// mayBe reports whether f is n in some reading: "0 W" may be 0, and "1,000" may be 1 or 1000.
func (f *field) mayBe(n number) bool {
	if own, numeric := f.asNumber(); numeric {
		return own == n
	}
	start := f.word[:min(len(f.word), longestLeadingNumber)]
	leading := leadingNumber.FindString(start)
	if leading == "" {
		return isNonNumber(f.word)
	}
	withFraction, _ := parseNumber(strings.Replace(leading, ",", ".", 1))
	withThousands, grouped := parseNumber(strings.ReplaceAll(leadingGroups.FindString(start), ",", ""))
	return withFraction == n || grouped && withThousands == n || len(leading) == longestLeadingNumber
}

// A key is shared by all scalar fields that are equal, and by few others.
type key uint64

var seed = maphash.MakeSeed()

func (f *field) key() key {
	if f.numeric {
		return key(maphash.String(seed, f.number.digits)) + key(f.number.scale)
	}
	return key(maphash.String(seed, f.word))
}

// hash places a key, which is hashed already. The factor parts the keys of 1, 10 and 100, which are in a row.
func (k key) hash() dense.Hash {
	const goldenRatio = 0x9e3779b97f4a7c15
	return max(1, dense.Hash(k*goldenRatio>>32))
}

// fewOperands is how many literals are quicker to look through than to hash.
const fewOperands = 8

// keyOperands lets a long list be searched at the cost of a short one.
func (t *test) keyOperands() {
	if len(t.operands) <= fewOperands {
		return
	}
	t.byKey = new(dense.Set)
	for i, operand := range t.operands {
		h := operand.key().hash()
		_, repeated := t.byKey.Find(h, func(earlier int32) bool { return t.operands[earlier] == operand })
		if !repeated {
			t.byKey.Add(h, int32(i))
		}
	}
}

// lists reports whether f equals one of the operands.
func (t *test) lists(f *field) bool {
	if !f.scalar() {
		return false
	}
	if t.byKey != nil {
		_, listed := t.byKey.Find(f.key().hash(), func(i int32) bool { return f.equals(&t.operands[i]) })
		return listed
	}
	for i := range t.operands {
		if f.equals(&t.operands[i]) {
			return true
		}
	}
	return false
}
