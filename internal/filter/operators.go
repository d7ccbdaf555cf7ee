package filter

import (
	"slices"
	"strings"
)

const operatorNames = "$eq, $ne, $in, $nin, $gt, $gte, $lt, $lte, $exists, $prefix, $suffix and $text"

// parseOperators reads an object such as {"$gte": 1, "$lt": 5, "$ne": 3}. Its bounds become
// one Range, which a single value must satisfy. Every other operator is a condition of its own.
func parseOperators(path Path, object []byte) (And, *Error) {
	var all And
	bounds := Range{Path: path}
	err := eachMember(object, func(name, operand []byte) *Error {
		switch operator := string(name); operator {
		case "$gt", "$gte", "$lt", "$lte":
			return bounds.narrow(operator, operand)
		default:
			condition, err := parseOperator(path, operator, operand)
			all = append(all, condition)
			return err
		}
	})
	if bounds.From != "" {
		all = append(all, bounds)
	}
	if err == nil && len(all) == 0 {
		err = errorf("give a value, or one of the operators %s", operatorNames)
	}
	return all, err
}

func parseOperator(path Path, operator string, operand []byte) (Condition, *Error) {
	switch operator {
	case "$eq":
		value, err := parseValue(operand)
		return Equals{path, value}, err
	case "$ne":
		value, err := parseValue(operand)
		return Not{Equals{path, value}}, err
	case "$in":
		values, err := parseValues(operand)
		return In{path, values}, err
	case "$nin":
		values, err := parseValues(operand)
		return Not{In{path, values}}, err
	case "$exists":
		switch string(operand) {
		case "true":
			return Exists{path}, nil
		case "false":
			return Not{Exists{path}}, nil
		}
		return nil, errorf("it must be true or false")
	case "$prefix":
		text, err := parseString(operand)
		from := kindString + Value(text)
		return Range{path, from, from.End()}, err
	case "$suffix":
		text, err := parseString(operand)
		return Suffix{path, text}, err
	case "$text":
		text, err := parseString(operand)
		words := wordsOf(text)
		if err == nil && len(words) == 0 {
			err = errorf("it must have at least one word")
		}
		return Text{path, words}, err
	}
	if !strings.HasPrefix(operator, "$") {
		return nil, errorf(`this is not an operator; to reach into an object, use a dotted path such as "buyer.country"`)
	}
	return nil, errorf("unknown operator; a path takes %s", operatorNames)
}

// narrow adds one bound to the range.
func (c *Range) narrow(operator string, operand []byte) *Error {
	if !strings.ContainsRune(`"-0123456789`, rune(operand[0])) {
		return errorf("a bound must be a number or a string")
	}
	bound, err := parseValue(operand)
	if err != nil {
		return err
	}
	if c.From == "" {
		c.From, c.Below = bound.kind(), bound.kind().End()
	}
	if bound.kind() != c.From.kind() {
		return errorf("the bounds of a range must be all numbers or all strings")
	}
	switch operator {
	case "$gt":
		c.From = max(c.From, bound.next())
	case "$gte":
		c.From = max(c.From, bound)
	case "$lt":
		c.Below = min(c.Below, bound)
	case "$lte":
		c.Below = min(c.Below, bound.next())
	}
	return nil
}

// Bounded reports whether the range has both a lower and an upper bound.
func (c Range) Bounded() bool { return c.From != c.From.kind() && c.Below != c.From.kind().End() }

func parseValue(operand []byte) (Value, *Error) {
	value, ok := valueOf(operand)
	if !ok {
		return "", errorf("it must be a string, a number, true, false or null; use $in for a choice of values, and a dotted path to reach into an object")
	}
	if value.kind() == kindNumber {
		if _, exponent := cutExponent(operand); exponent < -MaxExponent || exponent > MaxExponent {
			return "", errorf("a number's exponent must be between -%d and %[1]d", MaxExponent)
		}
	}
	return value, nil
}

func parseValues(operand []byte) ([]Value, *Error) {
	if operand[0] != '[' {
		return nil, errorf("it must be an array of values")
	}
	var values []Value
	for position, element := range elements(operand) {
		value, err := parseValue(element)
		if err != nil {
			return nil, err.inElement(position)
		}
		values = append(values, value)
	}
	return slices.Clone(sortedSet(values)), nil // The copy has no spare capacity to keep alive.
}

func parseString(operand []byte) (string, *Error) {
	if operand[0] != '"' {
		return "", errorf("it must be a string")
	}
	return string(unquote(operand)), nil
}
