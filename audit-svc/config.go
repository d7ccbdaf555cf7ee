package audit

import (
	"errors"
	"time"

	"github.com/postrider-dev/postrider/internal/service"
)

// Config holds the service's settings.
type Config struct {
	service.Config

	SubscriptionsAddr string `env:"SUBSCRIPTIONS_ADDR,notEmpty"`
	MatcherAddr       string `env:"MATCHER_ADDR,notEmpty"`
	DispatcherAddr    string `env:"DISPATCHER_ADDR,notEmpty"`

	// AuditEntries is how many entries a workspace keeps in each mode.
	AuditEntries int `env:"AUDIT_ENTRIES" envDefault:"1000"`
	// AuditRetention is how long an entry is kept.
	AuditRetention time.Duration `env:"AUDIT_RETENTION" envDefault:"720h"`
}

func (c Config) check() error {
	switch {
	case c.AuditEntries < 1:
		return errors.New("POSTRIDER_AUDIT_ENTRIES must be at least 1")
	case c.AuditRetention <= 0:
		return errors.New("POSTRIDER_AUDIT_RETENTION must be a positive duration, such as 720h")
	}
	return nil
}
