// Package store owns the dispatcher's tables, which are the truth about every
// delivery. Each change is one statement over a set, and is conditional on the
// state that it expects, so it is safe to repeat and safe to race.
package store

import (
	"embed"
	"time"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/internal/postgres"
)

//go:embed migrations
var migrations embed.FS

// Migrations creates the store's tables. The outbox's must have run first.
func Migrations() postgres.Migrations {
	return postgres.Migrations{Owner: "dispatcher", Files: migrations}
}

// Store reads and changes deliveries.
type Store struct{ *postgres.DB }

// The functions below turn one field of many rows into an array for unnest.

func texts[Row any, Text ~string](rows []Row, field func(Row) Text) pq.StringArray {
	column := make(pq.StringArray, len(rows))
	for i, row := range rows {
		column[i] = string(field(row))
	}
	return column
}

func numbers[Row any, Number int | int64](rows []Row, field func(Row) Number) pq.Int64Array {
	column := make(pq.Int64Array, len(rows))
	for i, row := range rows {
		column[i] = int64(field(row))
	}
	return column
}

func flags[Row any](rows []Row, field func(Row) bool) pq.BoolArray {
	column := make(pq.BoolArray, len(rows))
	for i, row := range rows {
		column[i] = field(row)
	}
	return column
}

// times is read back with from_micros.
func times[Row any](rows []Row, field func(Row) time.Time) pq.Int64Array {
	return numbers(rows, func(row Row) int64 {
		if at := field(row); !at.IsZero() {
			return at.UnixMicro()
		}
		return 0
	})
}
