package routing

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

const (
	// protocol marks our routes. No routing daemon in iproute2's rt_protos uses it.
	protocol = 79
	// metric is the default of neither family, so replacing our route never replaces a stranger's.
	metric = 1
	// lastResort is the metric of the unreachable route that ends an exit's table. It is there for
	// the moment when the link goes down and the kernel deletes the routes through it.
	lastResort = 1 << 20
)

// slot is what the kernel tells routes apart by.
type slot struct {
	table  int
	dst    netip.Prefix
	metric int
}

type route struct {
	slot
	link int // 0 for an unreachable route
	via  []netip.Addr
}

// portRoutes lead into the host port.
func (c Config) portRoutes(port int) []route {
	var routes []route
	for _, f := range c.families() {
		via := []netip.Addr{c.bridgeAddr(f)}
		routes = append(routes,
			route{slot{c.Table, f.everything(), metric}, port, via},
			route{slot{unix.RT_TABLE_MAIN, c.transit(f), metric}, port, via})
	}
	return routes
}

// exitRoutes lead out by link and back in by port. Either is 0 if it cannot be used.
func (c Config) exitRoutes(exit Exit, port, link int) []route {
	var routes []route
	for _, f := range c.families() {
		routes = append(routes, route{slot: slot{c.Table + exit.Number, f.everything(), lastResort}})
		if link != 0 {
			via := inFamily(f, exit.Via)
			slices.SortFunc(via, netip.Addr.Compare)
			routes = append(routes, route{slot{c.Table + exit.Number, f.everything(), metric}, link, slices.Compact(via)})
		}
		if port != 0 {
			via := []netip.Addr{c.bridgeAddr(f)}
			for _, addr := range inFamily(f, exit.Addresses) {
				routes = append(routes, route{slot{c.Table, netip.PrefixFrom(addr, addr.BitLen()), metric}, port, via})
			}
		}
	}
	return routes
}

// putRoutes installs the routes that differ, and spares them from pruneRoutes. The first route
// wanted for a slot keeps it.
func (p *pass) putRoutes(want []route) error {
	var first error
	for _, r := range want {
		if p.kept[r.slot] {
			continue
		}
		if have, ok := p.routes[r.slot]; !ok || have.link != r.link || !slices.Equal(have.via, r.via) {
			if err := p.did(p.handle.RouteReplace(r.encode()), "add route %s", r); err != nil {
				if first == nil {
					first = err
				}
				continue
			}
		}
		p.kept[r.slot] = true
	}
	return first
}

func (p *pass) pruneRoutes() error {
	var errs []error
	for s := range p.routes {
		if p.kept[s] {
			continue
		}
		r := s.encode()
		r.Scope = unix.RT_SCOPE_NOWHERE // any
		if err := p.handle.RouteDel(r); !errors.Is(err, unix.ESRCH) {
			errs = append(errs, p.did(err, "delete route %s", s))
		}
	}
	return errors.Join(errs...)
}

// listRoutes returns our routes in all tables. The handle has strict checking on, so the kernel
// does the filtering and a CNI's routes cost us nothing.
func listRoutes(handle *netlink.Handle) ([]netlink.Route, error) {
	routes, err := consistently(func() ([]netlink.Route, error) {
		return handle.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: protocol}, netlink.RT_FILTER_TABLE|netlink.RT_FILTER_PROTOCOL)
	})
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	return routes, nil
}

func (s slot) encode() *netlink.Route {
	return &netlink.Route{Table: s.table, Dst: netipx.PrefixIPNet(s.dst), Priority: s.metric, Protocol: protocol}
}

// encode marks routers as on the link, since the node need not have an address in their network.
func (r route) encode() *netlink.Route {
	out := r.slot.encode()
	switch {
	case r.link == 0:
		out.Type = unix.RTN_UNREACHABLE
	case len(r.via) == 0:
		out.LinkIndex, out.Scope = r.link, netlink.SCOPE_LINK
	case len(r.via) == 1:
		out.LinkIndex, out.Gw, out.Flags = r.link, r.via[0].AsSlice(), unix.RTNH_F_ONLINK
	default:
		for _, via := range r.via {
			out.MultiPath = append(out.MultiPath,
				&netlink.NexthopInfo{LinkIndex: r.link, Gw: via.AsSlice(), Flags: unix.RTNH_F_ONLINK})
		}
	}
	return out
}

func decodeRoute(in netlink.Route) route {
	r := route{slot: slot{in.Table, family(in.Family).everything(), in.Priority}}
	if in.Dst != nil {
		r.dst, _ = netipx.FromStdIPNet(in.Dst)
	}
	if in.Type != unix.RTN_UNICAST {
		return r
	}
	for _, hop := range append(in.MultiPath, &netlink.NexthopInfo{LinkIndex: in.LinkIndex, Gw: in.Gw}) {
		if hop.LinkIndex != 0 {
			r.link = hop.LinkIndex
		}
		if via, ok := netipx.FromStdIP(hop.Gw); ok {
			r.via = append(r.via, via)
		}
	}
	slices.SortFunc(r.via, netip.Addr.Compare)
	return r
}

func (s slot) String() string { return fmt.Sprintf("%s table %d", s.dst, s.table) }

func (r route) String() string {
	s := r.slot.String()
	for _, via := range r.via {
		s += " via " + via.String()
	}
	return s
}
