//go:build linux

package faults

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// committed ends Postgres's answer to whatever has just committed.
var committed = []byte("Z\x00\x00\x00\x05I")

// proxy stands between the services and a store or another service, and keeps its address when the store restarts.
type proxy struct {
	// url is the store's, with the proxy's address.
	url    string
	target atomic.Pointer[string]
	// flow is locked to stall every connection.
	flow sync.RWMutex
	// While losing is set, every third answer to a commit is dropped, and its connection cut.
	losing  atomic.Bool
	commits atomic.Int64
	// While severed is set, nothing passes, and a connection that is used is cut.
	severed atomic.Bool
	// trap is the latest that was set. Only a proxy in front of Postgres can have one.
	trap     atomic.Pointer[trap]
	postgres bool
}

func startProxy(t *testing.T, storeURL string) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{postgres: strings.HasPrefix(storeURL, "postgres")}
	p.pointAt(storeURL)
	front, err := url.Parse(storeURL)
	require.NoError(t, err)
	front.Host = listener.Addr().String()
	p.url = front.String()

	open, closeAll := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				// A proxy that was started after its client ends first, so it closes what is still open.
				defer context.AfterFunc(open, func() { _ = client.Close() })()
				p.connect(client)
			})
		}
	})
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		closeAll()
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
	watched := &watchedConnection{trap: &p.trap}
	both.Go(func() {
		p.pass(server, client, func(request []byte) bool { return p.postgres && watched.losesRequest(request) })
	})
	p.pass(client, server, func(answer []byte) bool {
		if watched.losesAnswer(answer) {
			return true
		}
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
		lost := p.severed.Load() || lose(buffer[:n])
		p.flow.RUnlock()
		if err != nil || lost {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
