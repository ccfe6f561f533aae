package bridge

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/ovn-kubernetes/libovsdb/ovsdb"
)

// bridgeConfig fixes the bridge's own MAC. OVS would take the lowest of its ports', and it drops
// every OpenFlow connection when that, and with it the datapath id, changes.
var bridgeConfig = map[string]string{"hwaddr": "02:6f:66:6c:6f:77", "disable-in-band": "true"}

// transaction collects operations, and keeps the errors in making them for the end.
type transaction struct {
	schema ovsdb.DatabaseSchema
	ops    []ovsdb.Operation
	err    error
}

// diff returns the operations that turn have into want, one for each row. It deletes no row: the
// database collects those that the bridge no longer refers to.
func diff(schema ovsdb.DatabaseSchema, name string, have snapshot, want Bridge) ([]ovsdb.Operation, error) {
	t := &transaction{schema: schema}
	tag := map[string]string{ownerKey: name}
	old := have.bridge
	if old == nil {
		old = &bridgeRow{}
	}
	row := &bridgeRow{
		Name: name, DatapathType: want.Datapath, FailMode: new("secure"), OtherConfig: bridgeConfig,
		FlowTables: map[int]string{},
	}

	for _, table := range want.Tables {
		row.FlowTables[int(table.ID)] = put(t, flowTableTable, have.tables[old.FlowTables[int(table.ID)]],
			&flowTableRow{Name: &table.Name, Prefixes: table.Prefixes, ExternalIDs: tag})
	}

	ports := byName(have.ports, func(r *portRow) string { return r.Name })
	interfaces := byName(have.interfaces, func(r *interfaceRow) string { return r.Name })
	for _, port := range append([]Port{{name, localPort, Internal{}}}, want.Ports...) {
		iface := port.row()
		iface.ExternalIDs = tag
		uuid := put(t, interfaceTable, interfaces[port.Name], iface)
		row.Ports = append(row.Ports, put(t, portTable, ports[port.Name],
			&portRow{Name: port.Name, Interfaces: []string{uuid}, ExternalIDs: tag}))
	}

	uuid := put(t, bridgeTable, have.bridge, row)
	if have.bridge == nil {
		t.ops = append(t.ops, mutateRoot("bridges", ovsdb.MutateOperationInsert, ovsdb.UUID{GoUUID: uuid}))
	}
	return t.ops, t.err
}

func byName[Row any](rows map[string]*Row, name func(*Row) string) map[string]*Row {
	named := make(map[string]*Row, len(rows))
	for _, row := range rows {
		named[name(row)] = row
	}
	return named
}

// put inserts want, or updates the columns in which have differs from it. It returns the UUID by
// which later operations refer to the row.
func put[Row any](t *transaction, table string, have, want *Row) string {
	if have == nil {
		uuid := "row" + strconv.Itoa(len(t.ops))
		row := t.changedColumns(table, reflect.ValueOf(new(Row)).Elem(), reflect.ValueOf(want).Elem())
		t.ops = append(t.ops, ovsdb.Operation{Op: ovsdb.OperationInsert, Table: table, UUIDName: uuid, Row: row})
		return uuid
	}
	old := reflect.ValueOf(have).Elem()
	uuid := old.Field(0).String()
	if row := t.changedColumns(table, old, reflect.ValueOf(want).Elem()); row != nil {
		where := []ovsdb.Condition{ovsdb.NewCondition("_uuid", ovsdb.ConditionEqual, ovsdb.UUID{GoUUID: uuid})}
		t.ops = append(t.ops, ovsdb.Operation{Op: ovsdb.OperationUpdate, Table: table, Where: where, Row: row})
	}
	return uuid
}

func (t *transaction) changedColumns(table string, have, want reflect.Value) ovsdb.Row {
	var row ovsdb.Row
	for i := range want.NumField() {
		if sameValue(have.Field(i), want.Field(i)) {
			continue
		}
		tag := want.Type().Field(i).Tag
		if _, status := tag.Lookup("status"); status {
			continue
		}
		column := tag.Get("ovsdb")
		value, err := ovsdb.NativeToOvs(t.schema.Tables[table].Columns[column], want.Field(i).Interface())
		if err != nil {
			t.err = errors.Join(t.err, fmt.Errorf("encode %s.%s: %w", table, column, err))
		}
		if row == nil {
			row = ovsdb.Row{}
		}
		row[column] = value
	}
	return row
}

// sameValue compares as the database does: sets have no order, and nil is empty.
func sameValue(a, b reflect.Value) bool {
	if kind := a.Kind(); (kind == reflect.Slice || kind == reflect.Map) && a.Len()+b.Len() == 0 {
		return true
	}
	if set, ok := reflect.TypeAssert[[]string](a); ok {
		other, _ := reflect.TypeAssert[[]string](b)
		return slices.Equal(set, other) || slices.Equal(slices.Sorted(slices.Values(set)), slices.Sorted(slices.Values(other)))
	}
	if a.Comparable() && a.Equal(b) {
		return true
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

func mutateRoot[Value int | ovsdb.UUID](column string, mutator ovsdb.Mutator, value Value) ovsdb.Operation {
	return ovsdb.Operation{
		Op: ovsdb.OperationMutate, Table: rootTable, Where: everyRow,
		Mutations: []ovsdb.Mutation{*ovsdb.NewMutation(column, mutator, value)},
	}
}

// everyRow stands in for the empty condition, which libovsdb leaves out and the server requires.
var everyRow = []ovsdb.Condition{
	ovsdb.NewCondition("_uuid", ovsdb.ConditionNotEqual, ovsdb.UUID{GoUUID: "00000000-0000-0000-0000-000000000000"}),
}
