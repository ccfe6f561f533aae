// Package forward lets the bridge's traffic through firewalls that forward nothing by default, as
// Docker and firewalld set them up.
//
// An accept in our own table cannot undo a drop in another, so the rules go into the other
// program's chain: after all its deny rules, which keeps NetworkPolicy in force, and just ahead of
// its final verdict. A chain that lets the rest through gets nothing.
package forward

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
)

// Config says what must get through.
type Config struct {
	PortPrefix string // of the names of the bridge's host ports, such as "outflow"
	TunnelPort uint16 // UDP; only reported on
}

func (c Config) String() string {
	return fmt.Sprintf("-A FORWARD -i %s+ -j ACCEPT\n-A FORWARD -o %[1]s+ -j ACCEPT\n", c.PortPrefix)
}

// Result is the outcome of an Apply. Faults and findings name their cure.
type Result struct {
	Changes  int
	Faults   []string // chains that stop our traffic and that we cannot change
	Findings []string // chains that may stop the tunnel; a wider rule may well allow it
}

func (r *Result) mayBlockTunnel(chain string, port uint16) {
	r.Findings = append(r.Findings, fmt.Sprintf(
		"%s denies what it does not list, and no rule names UDP port %d: allow that port between the nodes", chain, port))
}

// maxAge bounds how long a result is trusted without news, since not every chain is watched.
const maxAge = time.Minute

// Keeper keeps the rules in place. It is for one goroutine.
type Keeper struct {
	nft    nftBackend
	stale  atomic.Bool
	stop   func()
	poller sync.WaitGroup

	config Config
	result Result
	readAt time.Time
}

// New returns a Keeper that calls wake, which must not block, when a forwarding or input chain changes.
func New(wake func()) (*Keeper, error) {
	k := &Keeper{}
	changed := func() {
		k.stale.Store(true)
		wake()
	}
	stopWatching, err := k.nft.watch(changed)
	if err != nil {
		return nil, err
	}
	ctx, stopPolling := context.WithCancel(context.Background())
	seen := legacyFingerprints()
	k.poller.Go(func() { pollLegacy(ctx, seen, changed) })
	k.stop = func() { stopWatching(); stopPolling() }
	return k, nil
}

// Close stops watching and leaves the rules as they are.
func (k *Keeper) Close() {
	k.stop()
	k.poller.Wait()
}

// Apply adds, moves and deletes our rules as the chains require. While nothing has changed it
// costs nothing.
func (k *Keeper) Apply(ctx context.Context, c Config) (Result, error) {
	if !validPrefix.MatchString(c.PortPrefix) {
		return Result{}, fmt.Errorf("%q is not the start of an interface's name", c.PortPrefix)
	}
	if !k.stale.Swap(false) && c == k.config && time.Since(k.readAt) < maxAge {
		return k.result, nil
	}
	result, err := k.sync(ctx, c)
	if err == nil {
		k.config, k.result, k.readAt = c, Result{Faults: result.Faults, Findings: result.Findings}, time.Now()
	}
	return result, err
}

var validPrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,13}$`)

// Remove deletes our rules, and returns their number.
func (k *Keeper) Remove(ctx context.Context) (int, error) {
	result, err := k.sync(ctx, Config{})
	for _, fault := range result.Faults {
		err = errors.Join(err, errors.New(fault))
	}
	return result.Changes, err
}

func (k *Keeper) sync(ctx context.Context, c Config) (Result, error) {
	k.readAt = time.Time{}
	var result Result
	errs := []error{k.nft.sync(c, &result)}
	for _, backend := range legacyBackends {
		errs = append(errs, backend.sync(ctx, c, &result))
	}
	return result, errors.Join(errs...)
}
