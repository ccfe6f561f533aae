package routing

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// claimTables makes sure that the tables in use hold no other program's routes. One that we have
// been using is ours, and what was put into it is deleted. One that was taken before we came is
// not, and then nothing is applied.
func (p *pass) claimTables() error {
	rules, err := listRules()
	if err != nil {
		return err
	}
	tables, ours := []int{p.Table}, map[int]bool{}
	for _, exit := range p.Exits {
		tables = append(tables, p.Table+exit.Number)
	}
	for s := range p.routes {
		ours[s.table] = true
	}
	for _, r := range rules {
		ours[r.table] = ours[r.table] || p.owns(r)
	}
	for _, table := range tables {
		routes, err := consistently(func() ([]netlink.Route, error) {
			return p.handle.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Table: table}, netlink.RT_FILTER_TABLE)
		})
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("list routing table %d: %w", table, err)
		}
		for _, stranger := range slices.DeleteFunc(routes, func(r netlink.Route) bool { return r.Protocol == protocol }) {
			if !ours[table] {
				return fmt.Errorf("another program has the route %q; choose other tables with --first-routing-table", decodeRoute(stranger))
			}
			stranger.Flags = 0 // The kernel reports some, such as linkdown, that it does not accept.
			if err := p.handle.RouteDel(&stranger); !errors.Is(err, unix.ESRCH) {
				if err := p.did(err, "delete route %s", decodeRoute(stranger)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
