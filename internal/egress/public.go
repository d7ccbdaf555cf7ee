package egress

import "net/netip"

var (
	globalUnicast6 = netip.MustParsePrefix("2000::/3")
	nat64          = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour      = netip.MustParsePrefix("2002::/16")

	// specialPurpose is what the IANA special-purpose registries mark as not globally
	// reachable, and multicast. IPv6 needs only the blocks inside globalUnicast6. The
	// protocol blocks are refused whole: their anycast exceptions answer from the nearest
	// router, and none is a web server.
	specialPurpose = Ranges{
		netip.MustParsePrefix("0.0.0.0/8"),       // this network
		netip.MustParsePrefix("10.0.0.0/8"),      // private
		netip.MustParsePrefix("100.64.0.0/10"),   // carrier-grade NAT
		netip.MustParsePrefix("127.0.0.0/8"),     // loopback
		netip.MustParsePrefix("169.254.0.0/16"),  // link-local, with cloud metadata
		netip.MustParsePrefix("172.16.0.0/12"),   // private
		netip.MustParsePrefix("192.0.0.0/24"),    // IETF protocols
		netip.MustParsePrefix("192.0.2.0/24"),    // documentation
		netip.MustParsePrefix("192.88.99.0/24"),  // 6to4 relays
		netip.MustParsePrefix("192.168.0.0/16"),  // private
		netip.MustParsePrefix("198.18.0.0/15"),   // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"), // documentation
		netip.MustParsePrefix("203.0.113.0/24"),  // documentation
		netip.MustParsePrefix("224.0.0.0/4"),     // multicast
		netip.MustParsePrefix("240.0.0.0/4"),     // reserved, and broadcast
		netip.MustParsePrefix("2001::/23"),       // IETF protocols, with Teredo
		netip.MustParsePrefix("2001:db8::/32"),   // documentation
		netip.MustParsePrefix("3fff::/20"),       // documentation
	}
)

func isPublic(addr netip.Addr) bool {
	if addr.Zone() != "" {
		return false
	}
	addr = unwrap(addr)
	return (addr.Is4() || globalUnicast6.Contains(addr)) && !specialPurpose.Contains(addr)
}

// unwrap gives the IPv4 address that a mapped, NAT64 or 6to4 address leads to.
func unwrap(addr netip.Addr) netip.Addr {
	switch b := addr.As16(); {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	default:
		return addr.Unmap()
	}
}
