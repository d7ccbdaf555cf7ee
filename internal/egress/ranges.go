package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Ranges is a set of address ranges.
type Ranges []netip.Prefix

// UnmarshalText reads comma-separated CIDR ranges or bare addresses. "none" and "" are empty.
func (r *Ranges) UnmarshalText(text []byte) error {
	list := strings.TrimSpace(string(text))
	if list == "" || list == "none" {
		*r = nil
		return nil
	}
	var ranges Ranges
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		cidr := item
		if addr, err := netip.ParseAddr(item); err == nil {
			cidr = fmt.Sprintf("%s/%d", addr, addr.BitLen())
		}
		prefix, err := netip.ParsePrefix(cidr)
		if err != nil {
			return fmt.Errorf("%q is not an address range; write a list such as 10.0.0.0/8,192.168.1.7 or the word none", item)
		}
		if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
		ranges = append(ranges, prefix)
	}
	*r = ranges
	return nil
}

// Contains reports whether addr is in one of the ranges. An IPv4-mapped address counts as
// its IPv4 address, and one with a zone is in no range.
func (r Ranges) Contains(addr netip.Addr) bool {
	if addr.Zone() != "" {
		return false
	}
	addr = addr.Unmap()
	return slices.ContainsFunc(r, func(p netip.Prefix) bool { return p.Contains(addr) })
}
