package bridge

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ovn-kubernetes/libovsdb/ovsdb"
)

// State is what an agent that starts needs to know of what it finds.
type State struct {
	Exists   bool
	Sessions int    // ports with BFD
	PathDown bool   // some session has cpath_down set
	Version  string // of OVS; empty if its start-up script did not record it
}

// State reads the mirror.
func (c *Client) State() State {
	s := State{Exists: onlyRow[bridgeRow](c.mirror, bridgeTable) != nil}
	if root := onlyRow[rootRow](c.mirror, rootTable); root != nil && root.Version != nil {
		s.Version = *root.Version
	}
	for _, row := range rowsOf[interfaceRow](c.mirror, interfaceTable) {
		if row.BFD["enable"] == "true" {
			s.Sessions++
			s.PathDown = s.PathDown || row.BFD["cpath_down"] == "true"
		}
	}
	return s
}

// Heard asks the database, for each port with BFD, whether its session is up. That is so even if
// the peer has cpath_down set, which OpenFlow's port status cannot tell from silence.
func (c *Client) Heard(ctx context.Context) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	rows, err := c.exchange(ctx, ovsdb.Operation{
		Op: ovsdb.OperationSelect, Table: interfaceTable, Columns: []string{"name", "bfd_status"},
		Where: []ovsdb.Condition{includes("external_ids", ownerKey, c.name), includes("bfd", "enable", "true")},
	})
	if err != nil {
		return nil, fmt.Errorf("read BFD sessions of bridge %s: %w", c.name, err)
	}
	heard := make(map[string]bool, len(rows))
	for _, row := range rows {
		name, _ := row["name"].(string)
		status, _ := row["bfd_status"].(ovsdb.OvsMap)
		heard[name] = status.GoMap["state"] == "up"
	}
	return heard, nil
}

// Find returns the first of the run directories whose database answers.
func Find(ctx context.Context, dirs ...string) (string, error) {
	var reasons []string
	for _, dir := range dirs {
		err := ping(ctx, filepath.Join(dir, Socket))
		if err == nil {
			return dir, nil
		}
		reasons = append(reasons, err.Error())
	}
	return "", fmt.Errorf("no Open vSwitch database answers: %s", strings.Join(reasons, "; "))
}

func ping(ctx context.Context, socket string) error {
	db, err := newDB(socket)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return db.Connect(ctx)
}
