package bridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/ovn-kubernetes/libovsdb/cache"
	"github.com/ovn-kubernetes/libovsdb/client"
	"github.com/ovn-kubernetes/libovsdb/model"
	"github.com/ovn-kubernetes/libovsdb/ovsdb"

	"github.com/outflow-io/outflow/pkg/nudge"
)

// Socket is the name of the database's socket in OVS's run directory.
const Socket = "db.sock"

// patience bounds each exchange with OVS, including the wait for ovs-vswitchd. A gateway of
// thousands of nodes needs longer, in proportion to its ports.
const (
	patience        = 5 * time.Second
	patiencePerPort = 2 * time.Millisecond
)

// ErrDisconnected is returned once the connection has ended. Dial again.
var ErrDisconnected = errors.New("disconnected from OVSDB")

// Client manages one bridge over one connection. Apply and Remove are for one goroutine.
type Client struct {
	name   string
	db     client.Client
	schema ovsdb.DatabaseSchema
	mirror *cache.TableCache

	alive      context.Context
	disconnect context.CancelFunc
	progress   nudge.Signal // cur_cfg has changed
	awaited    int          // the next_cfg of our last transaction
	ports      int          // how many the last Apply wanted

	settled  *Bridge     // what the last Apply found in place, if it did
	stirred  atomic.Bool // the mirror has changed since
	relinked sync.Map    // the UUIDs of interfaces whose link was replaced under them
}

// Dial connects to the database at socket, to manage the bridge of the given name. The client calls
// wake, which must not block, when the bridge's configuration or the fate of a port changes.
func Dial(ctx context.Context, socket, name string, wake func()) (*Client, error) {
	db, err := newDB(socket)
	if err != nil {
		return nil, err
	}
	c := &Client{name: name, db: db, progress: nudge.New()}
	c.alive, c.disconnect = context.WithCancel(context.Background())
	go func() { // libovsdb tells only a receiver that is already waiting
		select {
		case <-db.DisconnectNotify():
			c.disconnect()
		case <-c.alive.Done():
		}
	}()
	if err := c.connect(ctx, wake); err != nil {
		c.Close()
		return nil, fmt.Errorf("connect to OVSDB at %s: %w", socket, err)
	}
	return c, nil
}

func newDB(socket string) (client.Client, error) {
	schema, err := model.NewClientDBModel("Open_vSwitch", models)
	if err != nil {
		return nil, err
	}
	return client.NewOVSDBClient(schema, client.WithEndpoint("unix:"+socket), client.WithLogger(new(logr.Discard())))
}

func (c *Client) connect(ctx context.Context, wake func()) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := c.db.Connect(ctx); err != nil {
		return err
	}
	if c.schema, c.mirror = c.db.Schema(), c.db.Cache(); c.mirror == nil {
		return ErrDisconnected
	}
	c.mirror.AddEventHandler(&cache.EventHandlerFuncs{
		AddFunc:    func(_ string, row model.Model) { c.notice(nil, row, wake) },
		UpdateFunc: func(_ string, old, row model.Model) { c.notice(old, row, wake) },
		DeleteFunc: func(_ string, old model.Model) { c.notice(old, nil, wake) },
	})
	monitor := c.db.NewMonitor()
	monitor.Method, monitor.Tables = ovsdb.ConditionalMonitorRPC, monitors(c.name)
	if _, err := c.db.Monitor(ctx, monitor); err != nil {
		return err
	}
	if onlyRow[rootRow](c.mirror, rootTable) == nil {
		return errors.New("the database is not initialised yet")
	}
	return nil
}

func (c *Client) notice(old, row model.Model, wake func()) {
	if _, root := row.(*rootRow); root { // cur_cfg moves with every port of a CNI
		c.progress.Raise()
		return
	}
	if old, ok := old.(*interfaceRow); ok {
		if row, ok := row.(*interfaceRow); !ok || !reflect.DeepEqual(old.OFPort, row.OFPort) {
			c.relinked.Delete(old.UUID)
		} else if old.open() && old.link() != 0 && old.link() != row.link() {
			c.relinked.Store(old.UUID, true)
		}
	}
	c.stirred.Store(true)
	wake()
}

// Done is closed when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.alive.Done() }

// Close ends the connection and leaves the bridge as it is.
func (c *Client) Close() {
	c.disconnect()
	c.db.Close()
}

// Apply makes the bridge equal to want in one transaction, waits until ovs-vswitchd has followed,
// and returns the number of rows that it changed. With nothing to change, it sends nothing.
// If only some ports failed, the error is a PortErrors.
func (c *Client) Apply(ctx context.Context, want Bridge) (int, error) {
	if !c.stirred.Swap(false) && c.alive.Err() == nil && reflect.DeepEqual(c.settled, &want) {
		return 0, nil
	}
	c.settled, c.ports = nil, len(want.Ports)
	if err := want.validate(); err != nil {
		return 0, fmt.Errorf("bridge %s: %w", c.name, err)
	}
	changes, err := c.converge(ctx, want)
	if err != nil {
		return changes, fmt.Errorf("configure bridge %s: %w", c.name, err)
	}
	if faults := c.portErrors(); len(faults) > 0 {
		return changes, faults
	}
	c.settled = want.clone()
	return changes, nil
}

func (c *Client) converge(ctx context.Context, want Bridge) (changes int, err error) {
	steps := []Bridge{want}
	if deaf := c.deafPorts(want); len(deaf) > 0 {
		without := want.clone()
		without.Ports = slices.DeleteFunc(without.Ports, func(p Port) bool { return deaf[p.Name] })
		steps = []Bridge{*without, want}
	}
	for _, step := range steps {
		ops, err := diff(c.schema, c.name, snapshotOf(c.mirror), step)
		if err == nil {
			err = c.commit(ctx, ops, len(ops) > 0)
		}
		if err != nil {
			return changes, err
		}
		changes += len(ops)
	}
	// A port that takes over another's number may get it only in ovs-vswitchd's next round.
	return changes, c.commit(ctx, nil, changes > 0 && len(c.portErrors()) > 0)
}

// deafPorts finds the ports whose link has been deleted, or deleted and made again. The userspace
// datapath keeps its socket to the old link and reports no error, until the port is taken out.
func (c *Client) deafPorts(want Bridge) map[string]bool {
	if want.Datapath != "netdev" {
		return nil
	}
	deaf := map[string]bool{}
	for uuid, row := range rowsOf[interfaceRow](c.mirror, interfaceTable) {
		_, relinked := c.relinked.Load(uuid)
		if (row.Type == "" || row.Type == "internal") && row.Name != c.name && row.open() && (relinked || row.link() == 0) {
			deaf[row.Name] = true
		}
	}
	return deaf
}

// Remove deletes the bridge with its ports, and returns 1 if there was one.
func (c *Client) Remove(ctx context.Context) (int, error) {
	c.settled = nil
	var ops []ovsdb.Operation
	if row := onlyRow[bridgeRow](c.mirror, bridgeTable); row != nil {
		ops = append(ops, mutateRoot("bridges", ovsdb.MutateOperationDelete, ovsdb.UUID{GoUUID: row.UUID}))
	}
	if err := c.commit(ctx, ops, len(ops) > 0); err != nil {
		return 0, fmt.Errorf("delete bridge %s: %w", c.name, err)
	}
	return len(ops), nil
}

// commit sends a transaction if asked to, and waits until ovs-vswitchd has acted on all that we ever sent.
func (c *Client) commit(ctx context.Context, ops []ovsdb.Operation, send bool) error {
	if c.alive.Err() != nil {
		return ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, patience+time.Duration(c.ports)*patiencePerPort)
	defer cancel()
	if send {
		if err := c.transact(ctx, ops); err != nil {
			return err
		}
	}
	for {
		if root := onlyRow[rootRow](c.mirror, rootTable); root != nil && root.CurCfg >= c.awaited {
			return nil
		}
		select {
		case <-c.progress:
		case <-c.Done():
			return ErrDisconnected
		case <-ctx.Done():
			return fmt.Errorf("wait for ovs-vswitchd: %w", ctx.Err())
		}
	}
}

// transact leaves the mirror up to date, since the server sends its updates ahead of its reply.
func (c *Client) transact(ctx context.Context, ops []ovsdb.Operation) error {
	ops = append(ops,
		mutateRoot("next_cfg", ovsdb.MutateOperationAdd, 1),
		ovsdb.Operation{Op: ovsdb.OperationSelect, Table: rootTable, Columns: []string{"next_cfg"}})
	rows, err := c.exchange(ctx, ops...)
	for _, row := range rows {
		next, _ := row["next_cfg"].(float64)
		c.awaited = int(next)
	}
	return err
}

// exchange runs one transaction, and returns the rows that it selected.
func (c *Client) exchange(ctx context.Context, ops ...ovsdb.Operation) ([]ovsdb.Row, error) {
	results, err := c.db.Transact(ctx, ops...)
	if errors.Is(err, client.ErrNotConnected) {
		c.disconnect()
		return nil, ErrDisconnected
	} else if err != nil {
		return nil, err
	}
	var rows []ovsdb.Row
	for _, result := range results {
		if result.Error != "" {
			return nil, fmt.Errorf("%s: %s", result.Error, result.Details)
		}
		rows = append(rows, result.Rows...)
	}
	return rows, nil
}

func (c *Client) portErrors() PortErrors {
	faults := PortErrors{}
	for _, row := range rowsOf[interfaceRow](c.mirror, interfaceTable) {
		switch {
		case row.Error != nil:
			faults[row.Name] = *row.Error
		case !row.open():
			faults[row.Name] = "ovs-vswitchd has not made it"
		case row.OFPortRequest != nil && *row.OFPort != *row.OFPortRequest:
			faults[row.Name] = fmt.Sprintf("it has number %d instead of %d", *row.OFPort, *row.OFPortRequest)
		}
	}
	return faults
}
