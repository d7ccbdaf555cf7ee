package postgres

import (
	"context"
	"database/sql"
	"net"
	"time"

	"github.com/lib/pq"
)

// OpenForeign returns a pool for a database that belongs to another application, on whichever of the URL's hosts
// takes writes. Unlike Open it changes no setting of a session, which a pooler might pass on to that application.
func OpenForeign(url, applicationName string) (*sql.DB, error) {
	dsn, _, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	config, err := pq.NewConfig(dsn)
	if err != nil {
		return nil, err
	}
	config.ApplicationName, config.ConnectTimeout, config.TargetSessionAttrs = applicationName, connectTimeout, pq.TargetSessionAttrsReadWrite
	connector, err := pq.NewConnectorConfig(config)
	if err != nil {
		return nil, err
	}
	connector.Dialer(dialFunc(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &socket{Conn: conn, timeout: statementTimeout + time.Second}, nil
	}))
	return sql.OpenDB(connector), nil
}
