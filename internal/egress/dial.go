package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"
)

// ErrUnresolved marks a dial that found no address for the host.
var ErrUnresolved = errors.New("host name did not resolve")

// maxAddresses bounds the connections that one dial may try.
const maxAddresses = 4

// DialPublic connects to a public or an allowed address of hostport. It is the dialer for a
// URL that its Policy admits. Its own errors wrap ErrDenied or ErrUnresolved.
func (g *Guard) DialPublic(ctx context.Context, hostport string) (net.Conn, error) {
	return g.connect(ctx, hostport, func(addr netip.Addr) bool { return isPublic(addr) || g.Allow.Contains(addr) })
}

// DialAllowed connects only within the operator's ranges. It is the dialer for a URL whose
// scheme or port its Policy does not admit. The two must not share a connection pool.
func (g *Guard) DialAllowed(ctx context.Context, hostport string) (net.Conn, error) {
	if len(g.Allow) == 0 {
		return nil, fmt.Errorf("%w: the scheme or port of %s is not accepted", ErrDenied, hostport)
	}
	return g.connect(ctx, hostport, g.Allow.Contains)
}

// connect resolves once and dials only the addresses that it checked,
// which prevents DNS rebinding.
func (g *Guard) connect(ctx context.Context, hostport string, admits func(netip.Addr) bool) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostport)
	if err != nil {
		return nil, err
	}
	addrs, err := g.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	addrs = candidates(addrs, admits)
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%w: %s has no address that may be sent to", ErrDenied, host)
	}
	for i, addr := range addrs {
		var conn net.Conn
		conn, err = g.dialWithShare(ctx, net.JoinHostPort(addr.String(), port), len(addrs)-i)
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
	}
	return nil, err
}

// candidates keeps the admitted addresses in the resolver's order, but alternates IPv4 and
// IPv6 so that a broken route for one family does not use up every try.
func candidates(addrs []netip.Addr, admits func(netip.Addr) bool) []netip.Addr {
	var preferred, other, tries []netip.Addr
	for _, addr := range addrs {
		if !admits(addr) {
			continue
		}
		if addr = addr.Unmap(); len(preferred) == 0 || addr.Is4() == preferred[0].Is4() {
			preferred = append(preferred, addr)
		} else {
			other = append(other, addr)
		}
	}
	for len(preferred)+len(other) > 0 && len(tries) < maxAddresses {
		if len(preferred) > 0 {
			tries, preferred = append(tries, preferred[0]), preferred[1:]
		}
		preferred, other = other, preferred
	}
	return tries
}

// dialWithShare divides the time left among the untried addresses, so that one that drops
// packets does not starve the rest.
func (g *Guard) dialWithShare(ctx context.Context, addr string, untried int) (net.Conn, error) {
	if deadline, ok := ctx.Deadline(); ok && untried > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(untried))
		defer cancel()
	}
	if g.Dial != nil {
		return g.Dial(ctx, "tcp", addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

func (g *Guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	resolver := g.Resolver
	if resolver == nil {
		resolver = net.DefaultResolver
	}
	addrs, err := resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnresolved, err)
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%w: %s has no address", ErrUnresolved, host)
	}
	return addrs, nil
}
