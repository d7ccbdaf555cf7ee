package stack

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"maps"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/postrider-dev/postrider/internal/egress"
	"github.com/postrider-dev/postrider/internal/keyring"
	"github.com/postrider-dev/postrider/internal/service"
)

const (
	// AllowLoopback admits receivers on this machine.
	AllowLoopback = "127.0.0.0/8,::1/128"
	// AnyPort is a loopback address whose port the system picks.
	AnyPort = "127.0.0.1:0"
)

// Options describe a stack. PostgresURL, RedisURL and Secrets are required.
type Options struct {
	PostgresURL string
	// OwnPostgresURLs gives some services, by name, a database of their own.
	OwnPostgresURLs map[string]string
	RedisURL        string
	Secrets         Secrets
	// Listen is the gateway's address; AnyPort by default.
	Listen string
	// ConfigFile is the operator's YAML file of profiles and plans.
	ConfigFile string
	// Allow lists the private ranges that may be sent to, or is "none"; AllowLoopback by default.
	Allow string
	// Variables holds further settings under their full names. The other options override them.
	Variables map[string]string
	// Binary, if set, is a postrider command that runs each service as a process of its own.
	// Those log to standard error, and use the machine's clock and network.
	Binary string
	// Dispatchers is the number of replicas; 1 by default.
	Dispatchers int

	// The rest default to silence and to the machine's clock, DNS, network and certificates.
	Log      *zap.Logger
	Now      func() time.Time
	Resolver egress.Resolver
	Dial     func(ctx context.Context, network, addr string) (net.Conn, error)
	Roots    *x509.CertPool
}

// Secrets must stay the same for as long as the database is kept.
type Secrets struct {
	OperatorKey    string `json:"operator_key"`
	ServiceToken   string `json:"service_token"`
	EncryptionKeys string `json:"encryption_keys"`
}

// NewSecrets returns random secrets.
func NewSecrets() Secrets {
	return Secrets{
		OperatorKey:    "pr_operator_" + rand.Text(),
		ServiceToken:   "pr_service_" + rand.Text(),
		EncryptionKeys: keyring.NewKey(),
	}
}

func (o Options) withDefaults() Options {
	o.Listen = cmp.Or(o.Listen, AnyPort)
	o.Allow = cmp.Or(o.Allow, AllowLoopback)
	o.Dispatchers = max(o.Dispatchers, 1)
	if o.Log == nil {
		o.Log = zap.NewNop()
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}

// environment is what an operator would set to run the same services as processes.
func (o Options) environment(addrs Addrs) map[string]string {
	variables := map[string]string{}
	maps.Copy(variables, o.Variables)
	for name, value := range map[string]string{
		"POSTRIDER_POSTGRES_URL":       o.PostgresURL,
		"POSTRIDER_REDIS_URL":          o.RedisURL,
		"POSTRIDER_OPERATOR_KEY":       o.Secrets.OperatorKey,
		"POSTRIDER_SERVICE_TOKEN":      o.Secrets.ServiceToken,
		"POSTRIDER_ENCRYPTION_KEYS":    o.Secrets.EncryptionKeys,
		"POSTRIDER_CONFIG":             o.ConfigFile,
		"POSTRIDER_ALLOW":              o.Allow,
		"POSTRIDER_SUBSCRIPTIONS_ADDR": addrs.Subscriptions,
		"POSTRIDER_MATCHER_ADDR":       addrs.Matcher,
		"POSTRIDER_DISPATCHER_ADDR":    addrs.Dispatcher,
		"POSTRIDER_AUDIT_ADDR":         addrs.Audit,
	} {
		variables[name] = value
		delete(variables, name+service.FileSuffix)
	}
	return variables
}
