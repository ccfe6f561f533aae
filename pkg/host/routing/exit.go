package routing

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/outflow-io/outflow/pkg/host/internal/sysctl"
)

// configureExit does as much for an exit as it can, and returns the first thing in its way.
func (p *pass) configureExit(exit Exit) (Link, error) {
	var portIndex, linkIndex int
	port, portErr := p.configurePort(exit.Port)
	if portErr == nil {
		portIndex = port.Index
	}
	link, linkErr := p.resolve(exit)
	if linkErr == nil {
		linkIndex = link.Index
		linkErr = p.check(exit, link)
	}
	routes := p.exitRoutes(exit, portIndex, linkIndex)
	if off, _ := sysctl.IPv6("disable_ipv6", "1").Holds(link.Name); off {
		routes = slices.DeleteFunc(routes, func(r route) bool { return r.link == link.Index && r.dst.Addr().Is6() })
	}
	return link, cmp.Or(linkErr, portErr, p.putRoutes(routes))
}

// resolve finds the link that an exit leaves by, which must be up.
func (p *pass) resolve(exit Exit) (Link, error) {
	found, err := p.interfaceOf(exit)
	if err != nil {
		return Link{}, err
	}
	if name := found.Attrs().Name; p.isPort(name) {
		return Link{}, fmt.Errorf("interface %s is a port of the egress bridge, not a way out", name)
	}
	if exit.VLAN != 0 {
		if found, err = p.vlanOn(found, exit.VLAN); err != nil {
			return Link{}, err
		}
	}
	link := linkOf(found)
	if !link.Up {
		return link, fmt.Errorf("interface %s is down", link.Name)
	}
	return link, nil
}

func (p *pass) interfaceOf(exit Exit) (netlink.Link, error) {
	if exit.Interface != "" {
		return p.linkByName(exit.Interface)
	}
	var best address
	if len(exit.Via) > 0 && !exit.Via[0].IsLinkLocalUnicast() { // every link has that network
		for _, a := range p.addrs {
			if a.Contains(exit.Via[0]) && a.Bits() > best.Bits() {
				best = a
			}
		}
	}
	if best.link != 0 {
		return p.linkByIndex(best.link)
	}
	return p.uplink()
}

// check finds what only the admin may mend, since the link is theirs.
func (p *pass) check(exit Exit, link Link) error {
	if !link.Carrier {
		return fmt.Errorf("interface %s has no carrier", link.Name)
	}
	for _, a := range p.addrs {
		if slices.Contains(exit.Via, a.Addr()) && (a.link == link.Index || !a.Addr().IsLinkLocalUnicast()) {
			return fmt.Errorf("next hop %s is this node's own address", a.Addr())
		}
	}
	addrs := slices.Concat(exit.Via, exit.Addresses)
	if p.IPv4 && slices.ContainsFunc(addrs, netip.Addr.Is4) {
		if off, _ := sysctl.IPv4("forwarding", "0").Holds(link.Name); off {
			return fmt.Errorf("interface %s does not forward replies: set net/ipv4/conf/%[1]s/forwarding=1", link.Name)
		}
	}
	if p.IPv6 && slices.ContainsFunc(addrs, netip.Addr.Is6) {
		if off, _ := sysctl.IPv6("disable_ipv6", "1").Holds(link.Name); off {
			return fmt.Errorf("interface %s has IPv6 off: set net/ipv6/conf/%[1]s/disable_ipv6=0", link.Name)
		}
		linkLocal := func(a address) bool { return a.link == link.Index && a.Addr().Is6() && a.Addr().IsLinkLocalUnicast() }
		if !isOurVLAN(link.Name) && !slices.ContainsFunc(p.addrs, linkLocal) {
			return fmt.Errorf("interface %s cannot find IPv6 neighbours: give it a link-local address", link.Name)
		}
	}
	return nil
}

type vlan struct {
	name, parent string
	id           int
}

// vlanName is the name of a VLAN link of ours, from its parent's index and its tag. It does not
// start like our ports' names, because firewall rules take those for the bridge.
const vlanName = "ofv%d.%d"

func isOurVLAN(name string) bool {
	var parent, id int
	_, err := fmt.Sscanf(name, vlanName, &parent, &id)
	return err == nil && name == fmt.Sprintf(vlanName, parent, id)
}

// listVLANs spares us a dump of all links, which on a busy node are hundreds.
func listVLANs() ([]vlan, error) {
	table, err := os.ReadFile("/proc/net/vlan/config")
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // absent until the module is loaded
		return nil, fmt.Errorf("list VLANs: %w", err)
	}
	var vlans []vlan
	for line := range strings.Lines(string(table)) {
		var v vlan
		if _, err := fmt.Sscan(strings.ReplaceAll(line, "|", " "), &v.name, &v.id, &v.parent); err == nil {
			vlans = append(vlans, v)
		}
	}
	return vlans, nil
}

// vlanOn returns the admin's link for a VLAN as it is, or else ours, made and set up.
func (p *pass) vlanOn(parent netlink.Link, id int) (netlink.Link, error) {
	if id < 1 || id > 4094 {
		return nil, fmt.Errorf("VLAN %d is outside 1 to 4094", id)
	}
	if tagged, ok := parent.(*netlink.Vlan); ok && tagged.VlanId == id {
		return parent, nil
	}
	on := linkOf(parent)
	v := vlan{fmt.Sprintf(vlanName, on.Index, id), on.Name, id}
	if i := slices.IndexFunc(p.vlans, func(o vlan) bool { return o.parent == on.Name && o.id == id }); i >= 0 {
		v = p.vlans[i]
	} else {
		add := &netlink.Vlan{LinkAttrs: netlink.NewLinkAttrs(), VlanId: id}
		add.Name, add.ParentIndex = v.name, on.Index
		if err := p.did(netlink.LinkAdd(add), "add VLAN %d to %s", id, on.Name); err != nil {
			return nil, err
		}
		p.vlans = append(p.vlans, v)
	}
	link, err := p.linkByName(v.name)
	if err != nil || !isOurVLAN(v.name) {
		return link, err
	}
	// The link has no IPv4 address, and must not answer for those of the node's other links.
	err = p.configureSysctls(v.name, sysctl.IPv4("arp_ignore", "1"), sysctl.IPv6("accept_dad", "0"))
	if err != nil {
		return nil, err
	}
	if !on.Up {
		return nil, fmt.Errorf("interface %s is down", on.Name)
	}
	return p.bringUp(link)
}

// pruneVLANs deletes the VLAN links of ours that no exit has looked at.
func (p *pass) pruneVLANs() error {
	used := slices.Collect(maps.Values(p.seen))
	var errs []error
	for _, v := range p.vlans {
		if isOurVLAN(v.name) && !slices.Contains(used, v.name) {
			link := &netlink.Vlan{LinkAttrs: netlink.LinkAttrs{Name: v.name}}
			errs = append(errs, p.did(netlink.LinkDel(link), "delete %s", v.name))
		}
	}
	return errors.Join(errs...)
}
