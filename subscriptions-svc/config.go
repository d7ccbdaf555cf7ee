package subscriptions

import (
	"errors"
	"strings"

	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/service"
)

// Config holds the service's settings. Every variable starts with POSTRIDER_.
type Config struct {
	service.Config

	// OperatorKey may do everything. No other service knows it.
	OperatorKey string `env:"OPERATOR_KEY,notEmpty"`
	// SecondOperatorKey may do the same, so that callers can move from one to the other.
	SecondOperatorKey string `env:"SECOND_OPERATOR_KEY"`
	// Keys seal the subscriptions' credentials. The dispatcher needs the same ones.
	Keys keyring.Ring `env:"ENCRYPTION_KEYS,notEmpty"`
	// ConfigFile is the operator's YAML file of profiles, plans and the portal's settings, if there is one.
	ConfigFile string `env:"CONFIG"`
	// Allow admits destinations that are not public.
	Allow egress.Ranges `env:"ALLOW"`
	// Resolver is the system's when nil.
	Resolver egress.Resolver
}

// check refuses an operator key that could never be recognised in a request.
func (c Config) check() error {
	switch c.OperatorKey {
	case c.ServiceToken:
		return errors.New("POSTRIDER_OPERATOR_KEY must differ from POSTRIDER_SERVICE_TOKEN")
	case strings.TrimSpace(c.OperatorKey):
		return nil
	default:
		return errors.New("POSTRIDER_OPERATOR_KEY starts or ends with white space; remove it")
	}
}
