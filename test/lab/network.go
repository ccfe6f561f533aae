package lab

import (
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
)

// A network is a bridge on the fabric, named after the interface that its members have on it.
const (
	mainLAN       = "eth0"
	managementLAN = "mgmt0"
)

// cable joins a host to a network.
type cable struct {
	host, lan string
	port      string // its end on the fabric
	address   Prefixes
}

// mac is the same after every boot.
func (c cable) mac() net.HardwareAddr {
	sum := crc32.ChecksumIEEE([]byte(c.port))
	return net.HardwareAddr{0x02, 0x1a, byte(sum >> 24), byte(sum >> 16), byte(sum >> 8), byte(sum)}
}

// cables returns a host's cables. The first is its uplink.
func (l *Lab) cables(host string) []cable {
	var cables []cable
	add := func(lan string, address Prefixes) {
		cables = append(cables, cable{host, lan, fmt.Sprintf("%s-%d", host, len(cables)), address})
	}
	switch {
	case host == control:
		add(managementLAN, apiAddress)
	case host == Outside:
		add(mainLAN, lanAddress(routerNumber))
	case l.isNode(host):
		add(mainLAN, lanAddress(nodeNumber(host)))
		add(managementLAN, managementAddress(nodeNumber(host)))
	}
	for _, extra := range l.Hosts {
		if extra.Name == host && extra.Address != (Prefixes{}) {
			add(mainLAN, extra.Address)
		}
	}
	for _, lan := range l.LANs {
		if address, ok := lan.Members[host]; ok {
			add(lan.Interface, address)
		}
	}
	return cables
}

func (l *Lab) buildFabric() error {
	if err := Netns(fabric).Create(); err != nil {
		return err
	}
	settings := []string{"ipv6/conf/default/disable_ipv6=1"}
	if exists("/proc/sys/net/bridge") {
		settings = append(settings, "bridge/bridge-nf-call-iptables=0", "bridge/bridge-nf-call-ip6tables=0")
	}
	var commands []string
	for _, lan := range append([]LAN{{Interface: mainLAN}, {Interface: managementLAN}}, l.LANs...) {
		commands = append(commands, "link add "+lan.Interface+" up type bridge mcast_snooping 0")
	}
	return errors.Join(Netns(fabric).Sysctl(settings...), IP(fabric, commands...), NFT(fabric, `
		table bridge lab {
			set cut { type ifname . ifname; }
			chain forward {
				type filter hook forward priority 0
				iifname . oifname @cut drop
			}
		}`))
}

// bootHost makes a host's namespace and cables, and gives it its addresses and routes.
func (l *Lab) bootHost(host string) error {
	if err := Netns(host).Create(); err != nil {
		return err
	}
	// A new namespace copies the machine's IPv4 settings, so set those that matter.
	err := Netns(host).Sysctl("ipv4/ip_forward=1", "ipv6/conf/all/forwarding=1",
		"ipv4/conf/all/rp_filter=0", "ipv4/conf/default/rp_filter=0",
		"ipv4/conf/all/send_redirects=0", "ipv4/conf/default/send_redirects=0")
	if err != nil {
		return err
	}
	commands := []string{"link set lo up"}
	for _, c := range l.cables(host) {
		if err := l.lay(c); err != nil {
			return err
		}
		commands = append(commands, "link set "+c.lan+" up")
		commands = append(commands, l.addressCommands(c, c.lan)...)
	}
	if host == Outside {
		for _, server := range l.serverAddresses() {
			commands = append(commands, fmt.Sprintf("address add %s dev lo", server))
		}
	}
	return errors.Join(l.syncCables(host), IP(host, commands...))
}

func (l *Lab) serverAddresses() (all []netip.Addr) {
	for _, server := range Servers {
		all = append(all, server.Each(l.Families)...)
	}
	return all
}

func (l *Lab) lay(c cable) error {
	err := IP(fabric, fmt.Sprintf("link add %s master %s type veth peer name %s address %s netns %s",
		c.port, c.lan, c.lan, c.mac(), Netns(c.host)))
	if err != nil || l.Datapath == Kernel {
		return err
	}
	// The userspace datapath reads frames as they are, so they must arrive whole and with checksums.
	return feed(fabric, "", "ethtool", "-K", c.port, "tx", "off")
}

// addressCommands put a cable's addresses on a device, with the routes that go through it.
func (l *Lab) addressCommands(c cable, device string) []string {
	var commands []string
	for _, family := range l.Families {
		address := c.address.In(family)
		if !address.IsValid() {
			continue
		}
		commands = append(commands, fmt.Sprintf("address replace %s dev %s", address, device))
		if router := l.routerOf(c).In(family); router.IsValid() {
			commands = append(commands, fmt.Sprintf("route replace default via %s dev %s", router, device))
		}
		for _, peer := range l.NodeNames() {
			if l.isNode(c.host) && c.lan == mainLAN && peer != c.host {
				commands = append(commands, fmt.Sprintf("route replace %s via %s dev %s",
					PodRange(peer).In(family), NodeIP(peer).In(family), device))
			}
		}
	}
	return commands
}

// routerOf returns the address of Outside at the far end of a cable, if that is a host's uplink.
func (l *Lab) routerOf(c cable) Addrs {
	if c.host != Outside && c == l.cables(c.host)[0] {
		for _, far := range l.cables(Outside) {
			if far.lan == c.lan {
				return addrsOf(far.address)
			}
		}
	}
	return Addrs{}
}

// A cut is a file, so that it outlasts a reboot and cuts that overlap can be mended in any order.
func cutFile(host, lan string) string { return filepath.Join(Dir, "cut", host+"_"+lan) }

// allLANs stands for every cable of a host.
const allLANs = "link"

func isCut(host, lan string) bool {
	return exists(cutFile(host, lan)) || exists(cutFile(host, allLANs))
}

func (l *Lab) setCut(host, lan string, cut bool) error {
	err := os.RemoveAll(cutFile(host, lan))
	if cut {
		err = writeFile(cutFile(host, lan), nil)
	}
	if err != nil || !Netns(host).Exists() {
		return err
	}
	return l.syncCables(host)
}

func (l *Lab) syncCables(host string) error {
	var commands []string
	for _, c := range l.cables(host) {
		state := "up"
		if isCut(host, c.lan) {
			state = "down"
		}
		commands = append(commands, "link set "+c.port+" "+state)
	}
	return IP(fabric, commands...)
}

// removeCables takes a host off the wire. Deleting is slow, so all of its ports go down first.
func (l *Lab) removeCables(host string) error {
	var down, remove []string
	for _, c := range l.cables(host) {
		down = append(down, "link set "+c.port+" down")
		remove = append(remove, "link delete "+c.port)
	}
	return IP(fabric, slices.Concat(down, remove)...)
}

// setPathCut drops, or passes again, all frames between two hosts. Neither loses its carrier.
func (l *Lab) setPathCut(a, b string, cut bool) error {
	var script string
	for _, near := range l.cables(a) {
		for _, far := range l.cables(b) {
			pairs := fmt.Sprintf("element bridge lab cut { %q . %q, %[2]q . %[1]q }\n", near.port, far.port)
			script += "add " + pairs
			if !cut {
				script += "delete " + pairs
			}
		}
	}
	return NFT(fabric, script)
}
