package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// failingLogin is a connection that takes the startup packet, asks for a password, and cannot be written to again.
type failingLogin struct {
	net.Conn
	started bool
}

func (c *failingLogin) Dial(string, string) (net.Conn, error) { return c, nil }

func (c *failingLogin) DialTimeout(string, string, time.Duration) (net.Conn, error) { return c, nil }

func (c *failingLogin) Read(p []byte) (int, error) {
	const length, cleartextPassword = 8, 3
	return copy(p, binary.BigEndian.AppendUint64([]byte("R"), length<<32|cleartextPassword)), nil
}

func (c *failingLogin) Write(p []byte) (int, error) {
	if c.started {
		return 0, &net.OpError{Op: "write", Err: os.ErrDeadlineExceeded}
	}
	c.started = true
	return len(p), nil
}

func TestAWriteThatFailsWhileLoggingInIsAnOutage(t *testing.T) {
	t.Parallel()
	connector, err := pq.NewConnector("postgres://user:password@db.example/db?sslmode=disable")
	require.NoError(t, err)
	pipe, _ := net.Pipe()
	connector.Dialer(&failingLogin{Conn: pipe})
	_, err = connector.Connect(context.Background())
	require.ErrorContains(t, err, "i/o timeout")
	assert.True(t, IsOutage(fmt.Errorf("read a row: %w", err)))
}
