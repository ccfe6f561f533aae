// Package cleanup takes Outflow off a node.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/vishvananda/netlink"

	"github.com/outflow-io/outflow/pkg/agent/journal"
	"github.com/outflow-io/outflow/pkg/bridge"
	"github.com/outflow-io/outflow/pkg/cni"
	"github.com/outflow-io/outflow/pkg/cni/chain"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/conntrack"
	"github.com/outflow-io/outflow/pkg/host/forward"
	"github.com/outflow-io/outflow/pkg/host/nft"
	"github.com/outflow-io/outflow/pkg/host/podlink"
	"github.com/outflow-io/outflow/pkg/host/routing"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Node says where to find what an agent has left.
type Node struct {
	// Settings count only if the agent has saved none.
	Settings   settings.Settings
	Dirs       cni.Dirs
	OVSRunDirs []string
	// An empty CNIConfDir leaves the CNI alone.
	CNIBinDir, CNIConfDir, CNICacheDir string
}

// Clean removes it all, and writes a line for each kind of thing that it found. It stops at a step
// that fails, and another Clean finishes the work.
//
// The table's guards hold covered connections back until those are forgotten, so none leaves with
// its pod's own address. The bridge goes last, because it alone needs another program to be running;
// until then it can still make connections for other nodes.
func (n Node) Clean(ctx context.Context, out io.Writer) error {
	if err := n.prepare(); err != nil {
		return err
	}
	for _, step := range []struct {
		what   string
		remove func(context.Context) (int, error)
	}{
		{"CNI files", n.removePlugin},
		{"routes, rules and VLAN links", n.removeRouting},
		{"links to gateway pods, and their rules", n.removePodLinks},
		{"connections", n.removeConnections},
		{"nftables tables", n.removeTable},
		{"forwarding rules", n.removeForwarding},
		{"bridges", n.removeBridge},
		{"connections", n.removeConnections},
	} {
		removed, err := step.remove(ctx)
		if err != nil {
			return fmt.Errorf("remove %s: %w", step.what, err)
		} else if removed > 0 {
			fmt.Fprintf(out, "Removed %s: %d\n", step.what, removed)
		}
	}
	if err := n.removeState(); err != nil {
		return fmt.Errorf("remove the saved state: %w", err)
	}
	_, err := fmt.Fprintln(out, "The node is clean.")
	return err
}

func (n *Node) prepare() error {
	if os.Geteuid() != 0 {
		return errors.New("cleaning a node takes root")
	}
	if agent, err := net.Dial("unix", n.Dirs.Socket()); err == nil {
		_ = agent.Close() // Its answering is all that counts.
		return errors.New("the agent is running, and would put everything back: stop it first, or run `outflow uninstall`")
	}
	gate, err := n.Dirs.Gate()
	if err != nil {
		return fmt.Errorf("%w; delete that file to go by the flags instead", err)
	} else if gate != nil {
		n.Settings = gate.Settings
	}
	return n.Settings.Validate()
}

// idle stands in for the loop that an applier would wake.
func idle() {}

func (n Node) removePlugin(context.Context) (int, error) {
	if n.CNIConfDir == "" {
		return 0, nil
	}
	entry, err := n.Dirs.Config()
	if err != nil {
		return 0, err
	}
	chainer, err := chain.New(idle)
	if err != nil {
		return 0, err
	}
	defer chainer.Close()
	removed, err := chainer.Remove(chain.Config{BinDir: n.CNIBinDir, ConfDir: n.CNIConfDir, Plugin: entry})
	if err != nil {
		return removed, err
	}
	_, err = chain.Uncache(n.CNICacheDir, cni.PluginName)
	return removed, err
}

func (n Node) removeRouting(context.Context) (int, error) {
	router, err := routing.New(idle)
	if err != nil {
		return 0, err
	}
	defer router.Close()
	return router.Remove(host.BaseRouting(n.Settings))
}

// removeBridge asks every database, since the agent may have moved from one to another.
func (n Node) removeBridge(ctx context.Context) (removed int, err error) {
	var silent error
	for _, dir := range n.OVSRunDirs {
		db, err := bridge.Dial(ctx, filepath.Join(dir, bridge.Socket), n.Settings.Bridge, idle)
		if err != nil {
			silent = errors.Join(silent, err)
			continue
		}
		found, err := db.Remove(ctx)
		db.Close()
		if removed += found; err != nil {
			return removed, err
		}
	}
	if _, err := netlink.LinkByName(n.Settings.HostPort()); err == nil {
		return removed, errors.Join(fmt.Errorf("%s is still there: start its Open vSwitch, or name it with --ovs-rundir", n.Settings.HostPort()), silent)
	}
	return removed, nil
}

func (n Node) removePodLinks(context.Context) (int, error) {
	linker, err := podlink.New(idle)
	if err != nil {
		return 0, err
	}
	defer linker.Close()
	return linker.Remove(host.BaseLinks(n.Settings))
}

func (n Node) removeConnections(context.Context) (int, error) {
	ours, err := conntrack.List(func(e conntrack.Entry) bool { return host.Ours(n.Settings, e) })
	if err != nil {
		return 0, err
	}
	return len(ours), conntrack.Delete(ours)
}

func (n Node) removeTable(context.Context) (int, error) {
	conn, err := nft.Dial(n.Settings.Table)
	if err != nil {
		return 0, err
	}
	defer conn.Close() //nolint:errcheck // Every change has had its answer.
	if exists, err := conn.Exists(); !exists || err != nil {
		return 0, err
	}
	return 1, conn.Remove()
}

func (n Node) removeForwarding(ctx context.Context) (int, error) {
	keeper, err := forward.New(idle)
	if err != nil {
		return 0, err
	}
	defer keeper.Close()
	return keeper.Remove(ctx)
}

// removeState deletes files by name, since the directories are the user's choice.
func (n Node) removeState() error {
	if err := errors.Join(os.RemoveAll(filepath.Join(n.Dirs.State, journal.File)), n.Dirs.Remove()); err != nil {
		return err
	}
	// A directory stays if it is mounted, or holds something else.
	_, _ = os.Remove(n.Dirs.State), os.Remove(n.Dirs.Run)
	return nil
}
