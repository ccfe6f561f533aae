package bridge

import (
	"reflect"

	"github.com/ovn-kubernetes/libovsdb/cache"
	"github.com/ovn-kubernetes/libovsdb/client"
	"github.com/ovn-kubernetes/libovsdb/model"
	"github.com/ovn-kubernetes/libovsdb/ovsdb"
)

// The rows hold every column that can change how the bridge forwards, so that a column which we
// leave empty is emptied again when somebody fills it. Those tagged "status" are not ours to write.

const (
	rootTable      = "Open_vSwitch"
	bridgeTable    = "Bridge"
	portTable      = "Port"
	interfaceTable = "Interface"
	flowTableTable = "Flow_Table"
)

type rootRow struct {
	UUID    string  `ovsdb:"_uuid"`
	CurCfg  int     `ovsdb:"cur_cfg"`
	Version *string `ovsdb:"ovs_version"`
}

type bridgeRow struct {
	UUID          string            `ovsdb:"_uuid" status:""`
	Name          string            `ovsdb:"name"`
	DatapathType  string            `ovsdb:"datapath_type"`
	FailMode      *string           `ovsdb:"fail_mode"`
	Ports         []string          `ovsdb:"ports"`
	FlowTables    map[int]string    `ovsdb:"flow_tables"`
	OtherConfig   map[string]string `ovsdb:"other_config"`
	Controller    []string          `ovsdb:"controller"`
	Protocols     []string          `ovsdb:"protocols"`
	Mirrors       []string          `ovsdb:"mirrors"`
	NetFlow       *string           `ovsdb:"netflow"`
	SFlow         *string           `ovsdb:"sflow"`
	IPFIX         *string           `ovsdb:"ipfix"`
	AutoAttach    *string           `ovsdb:"auto_attach"`
	FloodVLANs    []int             `ovsdb:"flood_vlans"`
	STP           bool              `ovsdb:"stp_enable"`
	RSTP          bool              `ovsdb:"rstp_enable"`
	McastSnooping bool              `ovsdb:"mcast_snooping_enable"`
}

type portRow struct {
	UUID        string            `ovsdb:"_uuid" status:""`
	Name        string            `ovsdb:"name"`
	Interfaces  []string          `ovsdb:"interfaces"`
	ExternalIDs map[string]string `ovsdb:"external_ids"`
	OtherConfig map[string]string `ovsdb:"other_config"`
	Tag         *int              `ovsdb:"tag"`
	Trunks      []int             `ovsdb:"trunks"`
	VLANMode    *string           `ovsdb:"vlan_mode"`
	QoS         *string           `ovsdb:"qos"`
	LACP        *string           `ovsdb:"lacp"`
	Protected   bool              `ovsdb:"protected"`
}

type interfaceRow struct {
	UUID          string            `ovsdb:"_uuid" status:""`
	Name          string            `ovsdb:"name"`
	Type          string            `ovsdb:"type"`
	Options       map[string]string `ovsdb:"options"`
	OFPortRequest *int              `ovsdb:"ofport_request"`
	MAC           *string           `ovsdb:"mac"`
	MTURequest    *int              `ovsdb:"mtu_request"`
	BFD           map[string]string `ovsdb:"bfd"`
	ExternalIDs   map[string]string `ovsdb:"external_ids"`
	OtherConfig   map[string]string `ovsdb:"other_config"`
	LLDP          map[string]string `ovsdb:"lldp"`
	CFM           *int              `ovsdb:"cfm_mpid"`
	PolicingRate  int               `ovsdb:"ingress_policing_rate"`
	PolicingPkts  int               `ovsdb:"ingress_policing_kpkts_rate"`
	OFPort        *int              `ovsdb:"ofport" status:""`
	Error         *string           `ovsdb:"error" status:""`
	Ifindex       *int              `ovsdb:"ifindex" status:""`
}

// open reports whether ovs-vswitchd has made the interface.
func (r *interfaceRow) open() bool { return r.OFPort != nil && *r.OFPort > 0 }

// link returns the index of the host's link, or 0 if there is none.
func (r *interfaceRow) link() int {
	if r.Ifindex == nil {
		return 0
	}
	return *r.Ifindex
}

type flowTableRow struct {
	UUID           string            `ovsdb:"_uuid" status:""`
	Name           *string           `ovsdb:"name"`
	Prefixes       []string          `ovsdb:"prefixes"`
	ExternalIDs    map[string]string `ovsdb:"external_ids"`
	FlowLimit      *int              `ovsdb:"flow_limit"`
	OverflowPolicy *string           `ovsdb:"overflow_policy"`
}

var models = map[string]model.Model{
	rootTable:      &rootRow{},
	bridgeTable:    &bridgeRow{},
	portTable:      &portRow{},
	interfaceTable: &interfaceRow{},
	flowTableTable: &flowTableRow{},
}

// ownerKey, in external_ids, names the bridge that a row belongs to. A row that loses it drops out
// of the mirror, and is replaced like any stranger.
const ownerKey = "outflow-bridge"

// monitors selects the named bridge's rows, and the columns declared above.
func monitors(name string) []client.TableMonitor {
	var all []client.TableMonitor
	for table, row := range models {
		m := client.TableMonitor{Table: table}
		for field := range reflect.TypeOf(row).Elem().Fields() {
			if column := field.Tag.Get("ovsdb"); column != "_uuid" {
				m.Fields = append(m.Fields, column)
			}
		}
		switch table {
		case rootTable:
		case bridgeTable:
			m.Conditions = []ovsdb.Condition{ovsdb.NewCondition("name", ovsdb.ConditionEqual, name)}
		default:
			m.Conditions = []ovsdb.Condition{includes("external_ids", ownerKey, name)}
		}
		all = append(all, m)
	}
	return all
}

func includes(column, key, value string) ovsdb.Condition {
	return ovsdb.NewCondition(column, ovsdb.ConditionIncludes, ovsdb.OvsMap{GoMap: map[any]any{key: value}})
}

// snapshot is what the mirror holds. Its rows are shared with the mirror and must not be changed.
type snapshot struct {
	bridge     *bridgeRow // nil if there is none
	ports      map[string]*portRow
	interfaces map[string]*interfaceRow
	tables     map[string]*flowTableRow
}

func snapshotOf(mirror *cache.TableCache) snapshot {
	return snapshot{
		bridge:     onlyRow[bridgeRow](mirror, bridgeTable),
		ports:      rowsOf[portRow](mirror, portTable),
		interfaces: rowsOf[interfaceRow](mirror, interfaceTable),
		tables:     rowsOf[flowTableRow](mirror, flowTableTable),
	}
}

// rowsOf returns a table's rows by UUID.
func rowsOf[Row any](mirror *cache.TableCache, table string) map[string]*Row {
	cached := mirror.Table(table).RowsShallow()
	rows := make(map[string]*Row, len(cached))
	for uuid, row := range cached {
		rows[uuid] = row.(*Row)
	}
	return rows
}

func onlyRow[Row any](mirror *cache.TableCache, table string) *Row {
	for _, row := range rowsOf[Row](mirror, table) {
		return row
	}
	return nil
}
