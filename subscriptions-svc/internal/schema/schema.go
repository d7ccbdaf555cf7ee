// Package schema owns the service's tables.
package schema

import (
	"embed"

	"github.com/postrider-dev/postrider/internal/postgres"
)

// Name is the Postgres schema that holds them.
const Name = "subscriptions"

//go:embed migrations
var migrations embed.FS

// Migrations creates them.
func Migrations() postgres.Migrations { return postgres.Migrations{Owner: Name, Files: migrations} }
