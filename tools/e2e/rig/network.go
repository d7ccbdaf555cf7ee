package rig

import (
	"context"
	"crypto/x509"
	"maps"
	"net"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
)

// PublicAddress passes the address guard. Like every other, it is never really dialled.
const PublicAddress = "11.22.33.44"

// Network is Postrider's name server and dialer. It knows only the names that tests give
// it and connects only to their receivers, so nothing can leave the test.
type Network struct {
	mu     sync.Mutex
	names  map[string][]netip.Addr
	routes map[string]string // the address dialled → a receiver's listener
	dialed []string
}

func newNetwork() *Network {
	return &Network{names: map[string][]netip.Addr{}, routes: map[string]string{}}
}

// Resolve makes a name resolve to the addresses from now on. Without any it stops resolving.
func (n *Network) Resolve(name string, addresses ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[name] = nil
	for _, address := range addresses {
		n.names[name] = append(n.names[name], netip.MustParseAddr(address))
	}
}

// Host puts a receiver behind a new name under example.com that resolves to address.
// It returns the name, and the receiver's URL under it.
func (n *Network) Host(rx *Receiver, address string) (name, receiverURL string) {
	u, _ := url.Parse(rx.URL) // httptest made it.
	name = Unique("hooks") + ".example.com"
	n.Resolve(name, address)
	n.route(net.JoinHostPort(address, u.Port()), u.Host)
	return name, u.Scheme + "://" + net.JoinHostPort(name, u.Port()) + u.Path
}

// Dialed returns every address that Postrider has tried to connect to.
func (n *Network) Dialed() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dialed)
}

// LookupNetIP implements egress.Resolver.
func (n *Network) LookupNetIP(_ context.Context, _, name string) ([]netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.names[name]) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return slices.Clone(n.names[name]), nil
}

func (n *Network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dialed = append(n.dialed, address)
	listener, open := n.routes[address]
	n.mu.Unlock()
	if !open {
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	}
	return new(net.Dialer).DialContext(ctx, network, listener)
}

func (n *Network) route(address, listener string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.routes[address] = listener
}

func (n *Network) close(listener string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.routes, func(_, to string) bool { return to == listener })
}

// trustedRoots holds the certificate that every httptest server presents.
func trustedRoots() *x509.CertPool {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return roots
}
