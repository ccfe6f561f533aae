package lab

import (
	"context"
	"slices"
	"strings"

	"github.com/outflow-io/outflow/test/nettest"
)

// listDatapath prints all that an agent keeps on a node, without counters.
const listDatapath = `set -e
	for what in "--no-stats dump-flows" dump-groups dump-meters; do ovs-ofctl -O OpenFlow15 --no-names $what br-outflow; done
	for port in $(ovs-vsctl list-ports br-outflow); do
		echo $port $(ovs-vsctl get interface $port type ofport options bfd mtu_request)
	done
	for family in -4 -6; do
		ip $family rule
		ip $family route show table all | grep outflow | grep -v 'proto kernel' || true
	done
	nft -s list table inet outflow`

// DatapathOf returns a node's flows, groups, meters, ports, rules, routes and nftables table, as
// sorted lines that depend on neither its traffic nor its history.
func (l *Lab) DatapathOf(ctx context.Context, node string) ([]string, error) {
	out, err := l.Run(ctx, node, "sh", "-c", listDatapath)
	switched, table, _ := strings.Cut(out, "table inet")
	lines := slices.DeleteFunc(strings.Split(switched, "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, "OFPST_")
	})
	slices.Sort(lines)
	return append(lines, nettest.SortedTable(table)...), err
}

// Damage is something that another program might do to a node's datapath.
type Damage struct {
	Name, Command string
	// Leaks is true if packets can slip through before the agent has undone it.
	Leaks bool
}

const ofctl = "ovs-ofctl -O OpenFlow15 "

// Damages work on any node that has a covered pod.
var Damages = []Damage{
	{Name: "ip rules deleted", Command: "for f in -4 -6; do ip $f rule del pref 105; ip $f rule del pref 106; done"},
	{Name: "routes deleted", Command: "ip route flush table 770; ip -6 route flush table 770"},
	{Name: "route altered", Command: "ip route replace default via 192.0.2.254 table 770"},
	{Name: "host port down", Command: "ip link set outflow0 down"},
	{Name: "flow added", Command: ofctl + "add-flow br-outflow table=0,priority=999,in_port=1,actions=drop"},
	{Name: "flows altered", Command: ofctl + "mod-flows br-outflow table=10,actions=drop"},
	{Name: "group altered", Command: ofctl + "dump-groups br-outflow | grep -o 'group_id=[0-9]*' | sort -t= -k2n | sed -n 1p | xargs -I{} " +
		ofctl + "mod-group br-outflow {},type=ff"},
	{Name: "groups deleted", Command: ofctl + "del-groups br-outflow"},
	{Name: "flows deleted", Command: ofctl + "del-flows br-outflow"},
	{Name: "tunnel altered", Command: "ovs-vsctl set interface outflow-geneve options:dst_port=6092"},
	{Name: "tunnel deleted", Command: "ovs-vsctl del-port outflow-geneve"},
	{Name: "host port deleted", Command: "ovs-vsctl del-port outflow0"},
	{Name: "bridge deleted", Command: "ovs-vsctl del-br br-outflow"},
	{Name: "nftables rule added", Command: "nft insert rule inet outflow divert drop"},
	{Name: "nftables table deleted", Command: "nft delete table inet outflow", Leaks: true},
}
