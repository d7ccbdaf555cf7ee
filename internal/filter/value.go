package filter

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
)

// Value is a JSON string, number, boolean or null, encoded so that == and <
// compare exactly: 1 and 1.0 are one Value, and "1" is another. The first byte is the kind.
type Value string

// The kinds. Each sorts just below all values of that kind.
const (
	kindLiteral Value = "l"
	kindNumber  Value = "n"
	kindString  Value = "s"
)

// What follows kindNumber.
const (
	signNegative = iota + 1
	signZero
	signPositive
)

// maxEventExponent is where an event's exponents are cut off. No filter's number
// comes near it, so every comparison with one stays exact.
const maxEventExponent = 1_000_000_000

// Text returns the content of a string, and false for any other kind.
func (v Value) Text() (string, bool) { return strings.CutPrefix(string(v), string(kindString)) }

func (v Value) kind() Value { return v[:1] }

// next returns the least Value above v.
func (v Value) next() Value { return v + "\x00" }

// End returns a Value above all that begin with v, which is a kind or a string. UTF-8 has no byte 0xff.
func (v Value) End() Value { return v + "\xff" }

// valueOf encodes a JSON value. It reports false for an object or an array.
func valueOf(raw []byte) (Value, bool) {
	switch raw[0] {
	case '{', '[':
		return "", false
	case '"':
		return kindString + Value(unquote(raw)), true
	case 't', 'f', 'n':
		return kindLiteral + Value(raw), true
	default:
		return numberOf(raw), true
	}
}

// numberOf writes a number as ±0.digits × 10^magnitude, with no zero at either end of
// the digits, and encodes sign, magnitude and digits in that order. Nothing is multiplied out.
func numberOf(raw []byte) Value {
	mantissa, exponent := cutExponent(raw)
	mantissa, negative := bytes.CutPrefix(mantissa, []byte("-"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	digits := bytes.TrimLeft(append(append(make([]byte, 0, 32), whole...), fraction...), "0")
	if len(digits) == 0 {
		return kindNumber + Value(rune(signZero))
	}
	magnitude := exponent + len(digits) - len(fraction)

	encoded := append(make([]byte, 0, 48), kindNumber[0], signPositive)
	encoded = binary.BigEndian.AppendUint32(encoded, uint32(magnitude+2*maxEventExponent))
	encoded = append(encoded, bytes.TrimRight(digits, "0")...)
	if negative {
		// Inverting reverses the order, and the last byte puts -0.1 above -0.12.
		encoded[1] = signNegative
		for i := 2; i < len(encoded); i++ {
			encoded[i] = ^encoded[i]
		}
		encoded = append(encoded, 0xff)
	}
	return Value(encoded)
}

func cutExponent(number []byte) (mantissa []byte, exponent int) {
	at := bytes.IndexAny(number, "eE")
	if at < 0 {
		return number, 0
	}
	exponent, _ = strconv.Atoi(string(number[at+1:])) // Out of range, it gives the nearest int.
	return number[:at], min(max(exponent, -maxEventExponent), maxEventExponent)
}
