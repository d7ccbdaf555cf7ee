//go:build linux

package faults

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// committed ends Postgres's answer to whatever has just committed.
var committed = []byte("Z\x00\x00\x00\x05I")

// proxy stands between the services and a store, and keeps its address when the store restarts.
type proxy struct {
	// url is the store's, with the proxy's address.
	url    string
	target atomic.Pointer[string]
	// flow is locked to stall every connection.
	flow sync.RWMutex
	// While losing is set, every third answer to a commit is dropped, and its connection cut.
	losing  atomic.Bool
	commits atomic.Int64
}

func startProxy(t *testing.T, storeURL string) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{}
	p.pointAt(storeURL)
	front, err := url.Parse(storeURL)
	require.NoError(t, err)
	front.Host = listener.Addr().String()
	p.url = front.String()

	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.connect(client) })
		}
	})
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		running.Wait()
	})
	return p
}

// pointAt takes "" while the store is down, since its port may go to someone else.
func (p *proxy) pointAt(storeURL string) {
	parsed, _ := url.Parse(storeURL) // localstore made it
	p.target.Store(&parsed.Host)
}

func (p *proxy) connect(client net.Conn) {
	defer client.Close()
	target := *p.target.Load()
	if target == "" {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { p.pass(server, client, func([]byte) bool { return false }) })
	p.pass(client, server, func(answer []byte) bool {
		return p.losing.Load() && bytes.HasSuffix(answer, committed) && p.commits.Add(1)%3 == 0
	})
	both.Wait()
}

func (p *proxy) pass(to, from net.Conn, lose func([]byte) bool) {
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		p.flow.RLock()
		lost := lose(buffer[:n])
		p.flow.RUnlock()
		if err != nil || lost {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
