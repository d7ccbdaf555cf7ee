// Package schema owns the matcher's tables and their migrations.
package schema

import (
	"embed"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// Name is the matcher's Postgres schema.
const Name = "matcher"

//go:embed migrations
var migrations embed.FS

// Migrations creates the matcher's own tables.
func Migrations() postgres.Migrations { return postgres.Migrations{Owner: Name, Files: migrations} }
