// Package bridge keeps one Open vSwitch bridge as described, through OVSDB.
//
// The database may belong to a CNI with thousands of ports. The client therefore mirrors only
// the bridge's own rows, which it tags in external_ids, and only their configuration columns.
package bridge

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Bridge is the whole configuration of a bridge. It always has fail_mode=secure and no controller.
type Bridge struct {
	Datapath string // "system" or "netdev"
	Tables   []Table
	Ports    []Port
}

// Table names an OpenFlow table.
type Table struct {
	ID   uint8
	Name string
	// Prefixes lists up to three fields, such as nw_dst, for which the table keeps a prefix trie.
	Prefixes []string
}

// Port is a port with one interface.
type Port struct {
	Name   string
	Number uint16 // its OpenFlow port number
	Kind   Kind
}

// Kind is one of Internal, Geneve, Patch and System.
type Kind interface {
	configure(*interfaceRow)
}

// Internal is a link between the bridge and the host's stack.
type Internal struct {
	MAC net.HardwareAddr
	MTU int
}

// Geneve is a tunnel whose remote address and key the flows choose.
type Geneve struct {
	LocalIP netip.Addr // if unset, the flows choose this too
	UDPPort uint16
}

// Patch is one end of a pair of patch ports.
type Patch struct {
	Peer string
	BFD  BFD
}

// BFD configures a session that fails after three silent intervals. The zero value is no session.
type BFD struct {
	Interval time.Duration
	PathDown bool // cpath_down: the peer sees the session as not forwarding
}

// System is an existing link of the host.
type System struct{}

func (k Internal) configure(row *interfaceRow) {
	row.Type = "internal"
	if k.MAC != nil {
		row.MAC = new(k.MAC.String())
	}
	if k.MTU != 0 {
		row.MTURequest = &k.MTU
	}
}

func (k Geneve) configure(row *interfaceRow) {
	row.Type = "geneve"
	row.Options = map[string]string{
		"remote_ip": "flow", "local_ip": "flow", "key": "flow", "dst_port": strconv.Itoa(int(k.UDPPort)),
	}
	if k.LocalIP.IsValid() {
		row.Options["local_ip"] = k.LocalIP.String()
	}
}

func (k Patch) configure(row *interfaceRow) {
	row.Type = "patch"
	row.Options = map[string]string{"peer": k.Peer}
	if k.BFD.Interval == 0 {
		return
	}
	ms := strconv.FormatInt(max(k.BFD.Interval.Milliseconds(), 1), 10)
	row.BFD = map[string]string{
		"enable": "true", "min_tx": ms, "min_rx": ms, "mult": "3", "cpath_down": strconv.FormatBool(k.BFD.PathDown),
	}
}

func (System) configure(*interfaceRow) {}

func (b Bridge) clone() *Bridge {
	b.Tables, b.Ports = slices.Clone(b.Tables), slices.Clone(b.Ports)
	return &b
}

// String lists the bridge in the words of ovs-vsctl, one line for each table and port.
func (b Bridge) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "bridge datapath_type=%s fail_mode=secure\n", b.Datapath)
	for _, table := range b.Tables {
		fmt.Fprintln(&s, table)
	}
	for _, port := range b.Ports {
		fmt.Fprintln(&s, port)
	}
	return s.String()
}

func (t Table) String() string {
	s := fmt.Sprintf("table %d name=%s", t.ID, t.Name)
	if len(t.Prefixes) > 0 {
		s += " prefixes=" + strings.Join(t.Prefixes, ",")
	}
	return s
}

func (p Port) String() string {
	row := p.row()
	s := fmt.Sprintf("port %d %s", p.Number, p.Name)
	if row.Type != "" {
		s += " type=" + row.Type
	}
	if row.MAC != nil {
		s += " mac=" + *row.MAC
	}
	if row.MTURequest != nil {
		s += " mtu_request=" + strconv.Itoa(*row.MTURequest)
	}
	return s + formatMap("options", row.Options) + formatMap("bfd", row.BFD)
}

func formatMap(column string, m map[string]string) string {
	var s strings.Builder
	for _, key := range slices.Sorted(maps.Keys(m)) {
		fmt.Fprintf(&s, " %s:%s=%s", column, key, m[key])
	}
	return s.String()
}

func (p Port) row() *interfaceRow {
	row := &interfaceRow{Name: p.Name}
	if p.Number != localPort {
		row.OFPortRequest = new(int(p.Number))
	}
	p.Kind.configure(row)
	return row
}

const (
	maxPort   = 0xfeff
	localPort = 0xfffe // the port that OVS expects every bridge to have, under the bridge's name
)

// validate catches what the database would accept and ovs-vswitchd would quietly work around.
func (b Bridge) validate() error {
	taken := make(map[uint16]string, len(b.Ports))
	for _, port := range b.Ports {
		switch other, clash := taken[port.Number]; {
		case port.Kind == nil:
			return fmt.Errorf("port %s has no kind", port.Name)
		case port.Number < 1 || port.Number > maxPort:
			return fmt.Errorf("port %s has number %d, outside 1 to %d", port.Name, port.Number, maxPort)
		case clash:
			return fmt.Errorf("ports %s and %s both have number %d", other, port.Name, port.Number)
		}
		taken[port.Number] = port.Name
	}
	return nil
}

// PortErrors gives, by port name, why ovs-vswitchd could not make a port.
// When Apply returns it, the rest of the bridge is in place.
type PortErrors map[string]string

func (e PortErrors) Error() string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(e)) {
		lines = append(lines, fmt.Sprintf("port %s: %s", name, e[name]))
	}
	return strings.Join(lines, "; ")
}
