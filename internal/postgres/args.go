package postgres

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lib/pq/oid"
)

// Args are a statement's parameters by name: @name in its text stands for Args["name"].
// Pass one Args in place of positional arguments. A Table goes where a table would.
type Args map[string]any

// bind rewrites a statement that has Args to use positions, and leaves any other as it is.
func bind(query string, args []any) (string, []any, error) {
	if len(args) != 1 {
		return query, args, nil
	}
	named, ok := args[0].(Args)
	if !ok {
		return query, args, nil
	}
	var (
		text   strings.Builder
		values []any
		bound  = make(map[string]string, len(named))
	)
	position := func(value any) string {
		values = append(values, value)
		return "$" + strconv.Itoa(len(values))
	}
	for {
		before, after, found := strings.Cut(query, "@")
		if text.WriteString(before); !found {
			return text.String(), values, nil
		}
		query = strings.TrimLeft(after, "abcdefghijklmnopqrstuvwxyz_")
		name := after[:len(after)-len(query)]
		if _, done := bound[name]; !done {
			value, given := named[name]
			if table, isTable := value.(Table); isTable {
				bound[name] = table.unnest(name, position)
			} else if given {
				bound[name] = position(value)
			} else {
				return "", nil, fmt.Errorf("the statement has no value for @%s", name)
			}
		}
		text.WriteString(bound[name])
	}
}

// Table is a set of rows as one named parameter. Each column travels as an array in Postgres's
// binary format, which neither side has to quote or parse. lib/pq's arrays are text only.
type Table []array

type array struct {
	name, sqlType string
	encoded       []byte
}

func (t Table) unnest(name string, position func(any) string) string {
	arrays, columns := make([]string, len(t)), make([]string, len(t))
	for i, column := range t {
		arrays[i], columns[i] = position(column.encoded)+"::"+column.sqlType+"[]", column.name
	}
	return "unnest(" + strings.Join(arrays, ", ") + ") AS " + name + " (" + strings.Join(columns, ", ") + ")"
}

// Column reads one column of a Table from a Go value.
type Column[Row any] struct {
	name, sqlType string
	element       oid.Oid
	// size is the length of a row's value, or null.
	size   func(Row) int
	append func([]byte, Row) []byte
}

const null = -1

// TableOf returns a Table with a row for each of rows.
func TableOf[Row any](rows []Row, columns ...Column[Row]) Table {
	table := make(Table, len(columns))
	for i, column := range columns {
		header := [...]int{1, 0, int(column.element), len(rows), 1} // dimensions, flags, type, length, lower bound
		size := 4 * (len(header) + len(rows))
		for _, row := range rows {
			size += max(column.size(row), 0)
		}
		encoded := make([]byte, 0, size)
		for _, field := range header {
			encoded = binary.BigEndian.AppendUint32(encoded, uint32(field))
		}
		for _, row := range rows {
			size := column.size(row)
			if encoded = binary.BigEndian.AppendUint32(encoded, uint32(size)); size != null {
				encoded = column.append(encoded, row)
			}
		}
		table[i] = array{column.name, column.sqlType, encoded}
	}
	return table
}

// Text is a column of text.
func Text[Row any, Value ~string](name string, value func(Row) Value) Column[Row] {
	return Column[Row]{name, "text", oid.T_text,
		func(row Row) int { return len(value(row)) },
		func(b []byte, row Row) []byte { return append(b, value(row)...) }}
}

// Bytes is a column of bytea, in which nil is NULL.
func Bytes[Row any](name string, value func(Row) []byte) Column[Row] {
	size := func(row Row) int {
		if bytes := value(row); bytes != nil {
			return len(bytes)
		}
		return null
	}
	return Column[Row]{name, "bytea", oid.T_bytea, size, func(b []byte, row Row) []byte { return append(b, value(row)...) }}
}

// Int is a column of bigint.
func Int[Row any, Value ~int | ~int32 | ~int64](name string, value func(Row) Value) Column[Row] {
	return Column[Row]{name, "bigint", oid.T_int8,
		func(Row) int { return 8 },
		func(b []byte, row Row) []byte { return binary.BigEndian.AppendUint64(b, uint64(value(row))) }}
}

// Bool is a column of boolean.
func Bool[Row any](name string, value func(Row) bool) Column[Row] {
	return Column[Row]{name, "boolean", oid.T_bool,
		func(Row) int { return 1 },
		func(b []byte, row Row) []byte {
			if value(row) {
				return append(b, 1)
			}
			return append(b, 0)
		}}
}

// epochMicros is 2000-01-01 UTC, from which Postgres counts, in Unix microseconds.
const epochMicros = 946_684_800_000_000

// Time is a column of timestamptz, in which the zero time is NULL.
func Time[Row any](name string, value func(Row) time.Time) Column[Row] {
	size := func(row Row) int {
		if value(row).IsZero() {
			return null
		}
		return 8
	}
	return Column[Row]{name, "timestamptz", oid.T_timestamptz, size,
		func(b []byte, row Row) []byte {
			return binary.BigEndian.AppendUint64(b, uint64(value(row).UnixMicro()-epochMicros))
		}}
}
