package lab

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/vishvananda/netlink"
)

// MaxNodes keeps the nodes' addresses clear of those that extra hosts use.
const MaxNodes = 63

// Datapath is a datapath of Open vSwitch.
type Datapath string

// The datapaths. Auto is the kernel's where the machine has it.
const (
	Auto      Datapath = "auto"
	Kernel    Datapath = "system"
	Userspace Datapath = "netdev"
)

// Plugin is the reference CNI plugin that connects pods.
type Plugin string

// The plugins.
const (
	Bridge Plugin = "bridge"
	PTP    Plugin = "ptp"
)

// ProxyMode is a mode of kube-proxy.
type ProxyMode string

// The modes.
const (
	NoProxy  ProxyMode = ""
	IPTables ProxyMode = "iptables"
	NFTables ProxyMode = "nftables"
)

// Options give a lab its shape. The zero value is the lab of `outflow-lab up`.
type Options struct {
	// Nodes is the number of nodes. The default is 3.
	Nodes int
	// Datapath is Auto by default.
	Datapath Datapath
	// Families are the cluster's, the primary one first. The default is IPv4 and IPv6.
	Families []Family
	// Plugin is Bridge by default.
	Plugin Plugin
	// Portmap chains the portmap plugin, which serves the host ports of pods.
	Portmap bool
	// DropInvalid makes nodes drop forwarded packets that conntrack finds invalid.
	DropInvalid bool
	// NoPodCIDRs leaves the pod ranges out of the Node objects, as a CNI with its own IPAM does.
	NoPodCIDRs bool
	// KubeProxy runs kube-proxy on every node. Nothing writes EndpointSlices for it.
	KubeProxy ProxyMode
	// LANs are networks besides the nodes' own.
	LANs []LAN
	// Hosts are machines besides the nodes and Outside.
	Hosts []Host
	// WithoutOutflow starts no agent and no controller. Start can do that later.
	WithoutOutflow bool
	// AgentArgs and ControllerArgs follow the lab's own arguments, and so override them.
	AgentArgs, ControllerArgs []string
	// Programs is the directory that has outflow and the other programs of cmd. By default
	// they are taken from $OUTFLOW_LAB_PROGRAMS, or else built into the module's bin directory.
	Programs string
}

// LAN is an extra network.
type LAN struct {
	// Interface names the network, and each member's interface on it: "eth1", say.
	Interface string
	// Members has the address of each node, extra host or Outside that is on the network.
	// A member with a zero address has only the interface.
	Members map[string]Prefixes
}

// Host is an extra machine. It forwards, and its default route is Outside if they share a network.
type Host struct {
	// Name has at most ten letters and digits.
	Name string
	// Address is on the nodes' network. If it is zero, the host is only on the LANs that list it.
	Address Prefixes
}

func (o Options) withDefaults() Options {
	o.Nodes = cmp.Or(o.Nodes, 3)
	o.Plugin = cmp.Or(o.Plugin, Bridge)
	if len(o.Families) == 0 {
		o.Families = []Family{IPv4, IPv6}
	}
	if o.Datapath == "" || o.Datapath == Auto {
		o.Datapath = Userspace
		if _, err := netlink.GenlFamilyGet("ovs_datapath"); err == nil {
			o.Datapath = Kernel
		}
	}
	return o
}

var hostName = regexp.MustCompile(`^[a-z][a-z0-9]{0,9}$`)

func (o Options) check() error {
	switch {
	case o.Nodes < 1 || o.Nodes > MaxNodes:
		return fmt.Errorf("a lab has 1 to %d nodes, not %d", MaxNodes, o.Nodes)
	case o.Datapath != Kernel && o.Datapath != Userspace:
		return fmt.Errorf("unknown datapath %q: use auto, system or netdev", o.Datapath)
	case !slices.Contains([]ProxyMode{NoProxy, IPTables, NFTables}, o.KubeProxy):
		return fmt.Errorf("unknown kube-proxy mode %q: use iptables or nftables", o.KubeProxy)
	}
	taken := []string{Outside, control, fabric, Controller, APIServer}
	for _, host := range o.Hosts {
		if !hostName.MatchString(host.Name) || nodeNumber(host.Name) != 0 || slices.Contains(taken, host.Name) {
			return fmt.Errorf("host name %q is taken, or is not up to ten lower-case letters and digits", host.Name)
		}
		taken = append(taken, host.Name)
	}
	return nil
}
