// Package routing keeps the host's side of the bridge: its ports' settings, the policy rules and
// routes that lead marked packets into it, and the exits by which packets leave it.
//
// What we own is recognised in the kernel, so nothing is remembered between runs: routes by their
// protocol number, rules by their priority and what they match, VLAN links by their name.
package routing

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"
)

// Config is the whole desired routing of a host.
type Config struct {
	IPv4, IPv6 bool   // the families in use
	Port       string // the bridge's host port, such as outflow0
	Mark       uint32 // the packet mark's bit
	Priority   int    // the first of three rule priorities
	Table      int    // the table that leads into Port; exit N has Table+N

	// The transit prefixes are routed into the bridge. In Transit4, the first address is the
	// host's and the second the bridge's.
	Transit4, Transit6 netip.Prefix

	Endpoint netip.Addr // an address of the node; the link that has it is the uplink
	Exits    []Exit
}

// Exit is a port of the bridge whose packets leave by a way of their own.
type Exit struct {
	Number int    // from 1
	Port   string // such as outflow1 or outflow-hop1
	// Interface is the link to leave by. The default is the one whose network holds the first
	// of Via, else the uplink.
	Interface string
	VLAN      int // a tag on Interface, or 0
	// Via lists routers, which share the load. A family without any is reached on the link.
	Via []netip.Addr
	// Addresses are those whose marked packets enter the bridge by this exit's port.
	Addresses []netip.Addr
}

// Result is the outcome of an Apply.
type Result struct {
	Changes int
	Port    Outcome         // the host port
	Exits   map[int]Outcome // by number, with the link that each leaves by
}

// Outcome is a link, as far as it could be found, and what keeps it from working.
type Outcome struct {
	Link  Link
	Fault string // empty if all is well
}

// Link is a network interface of the host.
type Link struct {
	Name    string
	Index   int
	MTU     int
	Up      bool
	Carrier bool
}

type family uint8

const (
	ipv4 family = unix.AF_INET
	ipv6 family = unix.AF_INET6
)

func familyOf(addr netip.Addr) family {
	if addr.Is4() {
		return ipv4
	}
	return ipv6
}

// everything returns the destination of a default route.
func (f family) everything() netip.Prefix {
	if f == ipv4 {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
}

func (c Config) families() []family {
	var families []family
	if c.IPv4 {
		families = append(families, ipv4)
	}
	if c.IPv6 {
		families = append(families, ipv6)
	}
	return families
}

func (c Config) transit(f family) netip.Prefix {
	if f == ipv4 {
		return c.Transit4.Masked()
	}
	return c.Transit6.Masked()
}

// hostAddr is the address of each of our ports. Linux fails even a loose reverse-path check on a
// link that has none.
func (c Config) hostAddr() netip.Addr { return c.transit(ipv4).Addr().Next() }

// bridgeAddr is the next hop behind each of our ports. They have ARP off, so nobody answers for it.
func (c Config) bridgeAddr(f family) netip.Addr {
	if f == ipv4 {
		return c.hostAddr().Next()
	}
	return netip.MustParseAddr("fe80::2")
}

// isPort reports whether name starts like the host port's, without the 0 at its end.
func (c Config) isPort(name string) bool {
	stem := strings.TrimSuffix(c.Port, "0")
	return stem != "" && strings.HasPrefix(name, stem)
}

func (c Config) validate() error {
	switch {
	case c.Port == "" || c.Mark == 0:
		return errors.New("the host port and the packet mark must be set")
	case c.Priority < 1 || c.Priority > 32763:
		return fmt.Errorf("rule priority %d is outside 1 to 32763", c.Priority)
	case c.Table <= unix.RT_TABLE_LOCAL:
		return fmt.Errorf("routing table %d is below 256", c.Table)
	case c.IPv4 && (!c.Transit4.Addr().Is4() || c.Transit4.Bits() > 30):
		return fmt.Errorf("transit prefix %s is not IPv4 with room for four addresses", c.Transit4)
	case c.IPv6 && !c.Transit6.Addr().Is6():
		return fmt.Errorf("transit prefix %s is not IPv6", c.Transit6)
	}
	seen := map[int]bool{}
	for _, exit := range c.Exits {
		if exit.Number < 1 || seen[exit.Number] || !c.isPort(exit.Port) || exit.Port == c.Port {
			return fmt.Errorf("%s needs a number of its own from 1, and a port named like %s", exit, c.Port)
		}
		seen[exit.Number] = true
	}
	return nil
}

// String lists the rules as ip-rule would, and the exits.
func (c Config) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "port %s table %d", c.Port, c.Table)
	for _, f := range c.families() {
		fmt.Fprintf(&s, " transit %s", c.transit(f))
	}
	s.WriteByte('\n')
	for _, rule := range c.rules(nil) {
		fmt.Fprintln(&s, rule)
	}
	for _, exit := range c.Exits {
		fmt.Fprintln(&s, exit)
	}
	return s.String()
}

func (e Exit) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "exit %d port %s", e.Number, e.Port)
	if e.Interface != "" {
		fmt.Fprintf(&s, " dev %s", e.Interface)
	}
	if e.VLAN != 0 {
		fmt.Fprintf(&s, " vlan %d", e.VLAN)
	}
	for _, via := range e.Via {
		fmt.Fprintf(&s, " via %s", via)
	}
	for _, addr := range e.Addresses {
		fmt.Fprintf(&s, " for %s", addr)
	}
	return s.String()
}

func inFamily(f family, addrs []netip.Addr) []netip.Addr {
	var found []netip.Addr
	for _, addr := range addrs {
		if familyOf(addr) == f {
			found = append(found, addr)
		}
	}
	return found
}
