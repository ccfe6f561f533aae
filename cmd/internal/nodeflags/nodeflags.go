//go:build linux

// Package nodeflags declares the flags that the agent shares with the commands that stand in for it.
package nodeflags

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/outflow-io/outflow/pkg/cleanup"
	"github.com/outflow-io/outflow/pkg/ipset"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Settings declares a flag for each name and number that Outflow shares with the host.
func Settings(flags *pflag.FlagSet, s *settings.Settings) {
	*s = settings.Default()
	flags.StringVar(&s.Bridge, "bridge", s.Bridge, "name of the Open vSwitch bridge")
	flags.StringVar(&s.PortPrefix, "port-prefix", s.PortPrefix, "start of the names of the bridge's ports on the host")
	flags.StringVar(&s.Table, "nftables-table", s.Table, "name of the nftables table, in the inet family")
	flags.Uint32Var(&s.PacketMark, "packet-mark", s.PacketMark, "bit of the packet mark that routes into the bridge")
	flags.Uint32Var(&s.ConntrackMark, "conntrack-mark", s.ConntrackMark, "bit of the host's conntrack mark for covered connections; the next higher is used too")
	flags.Uint16Var(&s.FirstZone, "first-zone", s.FirstZone, "first of 20,001 conntrack zones")
	flags.IntVar(&s.FirstRule, "first-rule-priority", s.FirstRule, "first of three ip rule priorities")
	flags.IntVar(&s.FirstTable, "first-routing-table", s.FirstTable, "first of 201 routing tables")
	flags.Uint16Var(&s.TunnelPort, "tunnel-port", s.TunnelPort, "UDP port of the Geneve tunnel; the same on all nodes")
	flags.TextVar(&s.Transit4, "transit-ipv4", &s.Transit4, "IPv4 /24 for use between the bridge and the host")
	flags.TextVar(&s.Transit6, "transit-ipv6", &s.Transit6, "IPv6 prefix for use between the bridge and the host")
	flags.Int32Var(&s.MarkPriority, "mark-priority", s.MarkPriority, "nftables priority of the chain that marks covered packets")
	flags.Int32Var(&s.SNATPriority, "snat-priority", s.SNATPriority, "nftables priority of the chain that keeps the CNI's masquerade off")
	flags.DurationVar(&s.BFDInterval, "bfd-interval", s.BFDInterval, "time between BFD packets; a gateway is dead after three of them")
	flags.Func("gate-exempt", "comma-separated `CIDRs` of the pod network that may send although no local pod owns them", func(list string) error {
		for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			prefix, err := ipset.ParsePrefix(text)
			if err != nil {
				return err
			}
			s.GateExempt = append(s.GateExempt, prefix)
		}
		return nil
	})
}

// Node declares the Settings, and the directories of a node that Outflow uses.
func Node(flags *pflag.FlagSet) *cleanup.Node {
	var d cleanup.Node
	Settings(flags, &d.Settings)
	flags.StringSliceVar(&d.OVSRunDirs, "ovs-rundir", []string{"/run/antrea/openvswitch", "/run/openvswitch", "/run/outflow/ovs"},
		"where Open vSwitch may have its sockets; the first that answers is joined")
	flags.StringVar(&d.Dirs.State, "state-dir", "/var/lib/outflow", "directory for what must survive a reboot")
	flags.StringVar(&d.Dirs.Run, "run-dir", "/run/outflow", "directory for what must not")
	flags.StringVar(&d.CNIBinDir, "cni-bin-dir", "/opt/cni/bin", "directory of the CNI plugins")
	flags.StringVar(&d.CNIConfDir, "cni-conf-dir", "/etc/cni/net.d", "directory of the CNI's configuration; empty to chain no plugin")
	flags.StringVar(&d.CNICacheDir, "cni-cache-dir", "/var/lib/cni/results", "directory where the container runtime remembers its pods' CNI configurations")
	return &d
}
