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
	// OperatorAuditRetention is how long an entry of the operator's trail is kept.
	OperatorAuditRetention time.Duration `env:"OPERATOR_AUDIT_RETENTION" envDefault:"8760h"`

	// SMTPURL names the mail server. Without it no mail is sent or kept.
	SMTPURL string `env:"SMTP_URL"`
	// MailFrom is the sender of every mail.
	MailFrom string `env:"MAIL_FROM" envDefault:"Postrider <postrider@localhost>"`
}

func (c Config) check() error {
	switch {
	case c.AuditEntries < 1:
		return errors.New("POSTRIDER_AUDIT_ENTRIES must be at least 1")
	case c.AuditRetention <= 0:
		return errors.New("POSTRIDER_AUDIT_RETENTION must be a positive duration, such as 720h")
	case c.OperatorAuditRetention <= 0:
		return errors.New("POSTRIDER_OPERATOR_AUDIT_RETENTION must be a positive duration, such as 8760h")
	}
	return nil
}
