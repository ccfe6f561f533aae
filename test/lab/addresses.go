package lab

import (
	"fmt"
	"net/netip"
)

// Family is a version of IP.
type Family int

// The address families.
const (
	IPv4 Family = 4
	IPv6 Family = 6
)

func (f Family) String() string { return fmt.Sprintf("IPv%d", int(f)) }

// FamilyOf returns the family of an address.
func FamilyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

// Pair holds a value for each family.
type Pair[T any] struct{ IPv4, IPv6 T }

// In returns the value for one family.
func (p Pair[T]) In(f Family) T {
	if f == IPv4 {
		return p.IPv4
	}
	return p.IPv6
}

// Each returns the values for the given families.
func (p Pair[T]) Each(families []Family) []T {
	var values []T
	for _, f := range families {
		values = append(values, p.In(f))
	}
	return values
}

// Addrs is an address in each family.
type Addrs = Pair[netip.Addr]

// Prefixes is a prefix in each family.
type Prefixes = Pair[netip.Prefix]

// MustAddrs parses two addresses, of which either may be empty.
func MustAddrs(ipv4, ipv6 string) (a Addrs) {
	if ipv4 != "" {
		a.IPv4 = netip.MustParseAddr(ipv4)
	}
	if ipv6 != "" {
		a.IPv6 = netip.MustParseAddr(ipv6)
	}
	return a
}

// MustPrefixes parses two prefixes, of which either may be empty. It keeps their host bits.
func MustPrefixes(ipv4, ipv6 string) (p Prefixes) {
	if ipv4 != "" {
		p.IPv4 = netip.MustParsePrefix(ipv4)
	}
	if ipv6 != "" {
		p.IPv6 = netip.MustParsePrefix(ipv6)
	}
	return p
}

func addrsOf(p Prefixes) Addrs { return Addrs{p.IPv4.Addr(), p.IPv6.Addr()} }

// numbered fills one number into two prefixes.
func numbered(ipv4, ipv6 string, n int) Prefixes {
	return MustPrefixes(fmt.Sprintf(ipv4, n), fmt.Sprintf(ipv6, n))
}

const routerNumber = 254

func lanAddress(n int) Prefixes { return numbered("192.0.2.%d/24", "2001:db8::%d/64", n) }
func podRange(n int) Prefixes   { return numbered("198.18.%d.0/24", "fd00:%d::/64", n) }
func managementAddress(n int) Prefixes {
	return numbered("198.19.255.%d/24", "2001:db8:fffe::%d/64", n)
}

// The lab's fixed addresses.
var (
	// Router is the address of Outside on the nodes' network.
	Router = addrsOf(lanAddress(routerNumber))
	// Servers are on Outside, behind the router. Each answers on the ports of package traffic.
	Servers = [...]Addrs{
		MustAddrs("203.0.113.10", "2001:db8:ffff::10"),
		MustAddrs("203.0.113.11", "2001:db8:ffff::11"),
		MustAddrs("203.0.113.12", "2001:db8:ffff::12"),
		MustAddrs("203.0.113.13", "2001:db8:ffff::13"),
	}
	// PodNetwork holds the pod ranges of all nodes.
	PodNetwork = MustPrefixes("198.18.0.0/16", "fd00::/24")
	// ServiceNetwork holds the addresses of Services.
	ServiceNetwork = MustPrefixes("198.19.0.0/24", "fd00:ffff::/112")

	apiAddress = managementAddress(routerNumber)
)

// NodeName returns the name of node n, counting from 1.
func NodeName(n int) string { return fmt.Sprintf("node%d", n) }

// nodeNumber is the inverse of NodeName. It returns 0 for any other name.
func nodeNumber(name string) (n int) {
	if _, err := fmt.Sscanf(name, "node%d", &n); err != nil || n < 1 || name != NodeName(n) {
		return 0
	}
	return n
}

// NodeIP returns a node's addresses.
func NodeIP(node string) Addrs { return addrsOf(lanAddress(nodeNumber(node))) }

// PodRange returns the ranges of a node's pods.
func PodRange(node string) Prefixes { return podRange(nodeNumber(node)) }

func texts[T fmt.Stringer](values []T) []string {
	var all []string
	for _, v := range values {
		all = append(all, v.String())
	}
	return all
}
