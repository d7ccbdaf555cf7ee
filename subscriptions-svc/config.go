package subscriptions

import (
	"errors"
	"fmt"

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
	return errors.Join(c.checkOperatorKey("POSTRIDER_OPERATOR_KEY", c.OperatorKey), c.checkOperatorKey("POSTRIDER_SECOND_OPERATOR_KEY", c.SecondOperatorKey))
}

func (c Config) checkOperatorKey(variable, key string) error {
	switch key {
	case "":
		return nil
	case c.ServiceToken:
		return fmt.Errorf("%s must differ from POSTRIDER_SERVICE_TOKEN", variable)
	case c.SecondServiceToken:
		return fmt.Errorf("%s must differ from POSTRIDER_SECOND_SERVICE_TOKEN", variable)
	default:
		return service.CheckKey(variable, key)
	}
}
