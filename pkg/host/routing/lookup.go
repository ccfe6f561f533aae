package routing

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// Packet is what routing looks at. One that the host sends itself has only To.
type Packet struct {
	From, To netip.Addr
	In       string // the link that it came by
	Mark     uint32
}

// Way is the kernel's choice for a packet.
type Way struct {
	Link   string
	Via    netip.Addr
	Table  int
	Source netip.Addr // that the host would use
	Rule   string     // the first that can have led to Table
}

func (w Way) String() string {
	s := "dev " + w.Link
	if w.Via.IsValid() {
		s = "via " + w.Via.String() + " " + s
	}
	if w.Table != unix.RT_TABLE_MAIN {
		s += fmt.Sprintf(" table %d", w.Table)
	}
	return s
}

// Lookup asks the kernel where it would send a packet, as ip route get does.
func Lookup(p Packet) (Way, error) {
	routes, err := netlink.RouteGetWithOptions(p.To.AsSlice(), &netlink.RouteGetOptions{SrcAddr: p.From.AsSlice(), Iif: p.In, Mark: p.Mark})
	if err != nil {
		return Way{}, fmt.Errorf("no route to %s: %w", p.To, err)
	}
	link, err := netlink.LinkByIndex(routes[0].LinkIndex)
	if err != nil {
		return Way{}, fmt.Errorf("read the interface toward %s: %w", p.To, err)
	}
	way := Way{Link: link.Attrs().Name, Table: routes[0].Table}
	way.Via, _ = netipx.FromStdIP(routes[0].Gw)
	way.Source, _ = netipx.FromStdIP(routes[0].Src)
	rules, err := listRules()
	if at := slices.IndexFunc(rules, func(r rule) bool { return r.table == way.Table && r.takes(p) }); at >= 0 {
		way.Rule = rules[at].String()
	}
	return way, err
}

// takes looks only at the selectors that a rule keeps.
func (r rule) takes(p Packet) bool {
	return (r.family == ipv4) == p.To.Is4() && (r.iif == "" || r.iif == p.In) && r.oif == "" && p.Mark&r.mask == r.mark &&
		(!r.from.IsValid() || r.from.Contains(p.From)) && (!r.to.IsValid() || r.to.Contains(p.To))
}
