package routing

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Router applies a Config to the host. It is for one goroutine.
type Router struct {
	handle  *netlink.Handle
	watcher *watcher
}

// New returns a Router that calls wake, which must not block, when something changes that its last
// Apply made, depends on or clashes with, and when the node's own addresses do.
func New(wake func()) (*Router, error) {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open netlink: %w", err)
	}
	r := &Router{handle: handle}
	if err = handle.SetStrictCheck(true); err == nil {
		r.watcher, err = watch(wake)
	}
	if err != nil {
		handle.Close()
		return nil, fmt.Errorf("open netlink: %w", err)
	}
	return r, nil
}

// Close stops watching and leaves the host as it is.
func (r *Router) Close() {
	r.watcher.close()
	r.handle.Close()
}

// Apply makes the host's routing equal to c, as far as it can. A port or an exit that does not work
// is a fault in the result and no error; its packets are dropped, and the rest is applied.
func (r *Router) Apply(c Config) (Result, error) {
	if err := c.validate(); err != nil {
		return Result{}, err
	}
	r.watcher.expect(c)
	p, err := r.begin(c)
	if err != nil {
		return Result{}, err
	}
	if err := p.claimTables(); err != nil {
		return Result{}, err
	}
	result := Result{Exits: make(map[int]Outcome, len(c.Exits))}
	if c.Endpoint.IsValid() {
		_, _ = p.uplink() // looked up so that it is watched
	}
	port, err := p.configurePort(c.Port)
	if err == nil {
		err = p.putRoutes(c.portRoutes(port.Index))
	}
	result.Port = outcome(port, err)
	for _, exit := range c.Exits {
		result.Exits[exit.Number] = outcome(p.configureExit(exit))
	}
	err = errors.Join(p.syncRules(c.rules(result.Exits)), p.pruneRoutes(), p.pruneVLANs())
	r.watcher.keepOnly(p.seen)
	result.Changes = p.changes
	return result, err
}

// Remove deletes our rules, routes and VLAN links, and returns their number. Of c it needs Port,
// Mark, Priority and Table. The ports' settings go with the bridge.
func (r *Router) Remove(c Config) (int, error) {
	p, err := r.begin(c)
	if err != nil {
		return 0, err
	}
	err = errors.Join(p.syncRules(nil), p.pruneRoutes(), p.pruneVLANs())
	return p.changes, err
}

func outcome(link Link, err error) Outcome {
	if err != nil {
		return Outcome{link, err.Error()}
	}
	return Outcome{Link: link}
}

// pass is one Apply or Remove: what it found, and what it has done.
type pass struct {
	Config
	*Router
	addrs  []address
	routes map[slot]route
	vlans  []vlan

	kept    map[slot]bool
	seen    map[int]string // the links that were looked at
	changes int
}

func (r *Router) begin(c Config) (*pass, error) {
	p := &pass{Config: c, Router: r, routes: map[slot]route{}, kept: map[slot]bool{}, seen: map[int]string{}}
	routes, err := listRoutes(r.handle)
	if err != nil {
		return nil, err
	}
	for _, in := range routes {
		route := decodeRoute(in)
		p.routes[route.slot] = route
	}
	if p.addrs, err = listAddresses(); err != nil {
		return nil, err
	}
	if p.vlans, err = listVLANs(); err != nil {
		return nil, err
	}
	return p, nil
}

// did counts a change, or describes the one that failed.
func (p *pass) did(err error, format string, args ...any) error {
	if err != nil {
		return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
	}
	p.changes++
	return nil
}

// consistently repeats a dump that another program's change interrupted.
func consistently[T any](dump func() (T, error)) (result T, err error) {
	for range 10 {
		if result, err = dump(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return result, err
}
