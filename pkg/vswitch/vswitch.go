// Package vswitch runs Open vSwitch on a node that has none.
//
// A network namespace has room for one ovs-vswitchd on the kernel datapath: a second deletes the
// ports of the first. So ours starts only once it is known that no other will, and stops if one
// turns up all the same.
package vswitch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// Config says where our Open vSwitch lives, and where the signs of another are.
type Config struct {
	// Dir has the database and the sockets. It need not survive a reboot.
	Dir    string
	Schema string

	CNIConfDir, SystemdDir string
}

// pace is how often the node is looked at.
const pace = 500 * time.Millisecond

var errRival = errors.New("giving way to another Open vSwitch")

// Run stands by or serves until the context ends. It fails if one of the daemons does.
func (c Config) Run(ctx context.Context) error {
	for {
		err := c.standBy(ctx)
		if err == nil {
			err = c.serve(ctx)
		}
		if ctx.Err() != nil {
			return nil
		} else if !errors.Is(err, errRival) {
			return err
		}
	}
}

// standBy returns once the node is ours. A CNI that has not shown itself yet may bring a switch.
func (c Config) standBy(ctx context.Context) error {
	var logged string
	return poll(ctx, func() (bool, error) {
		reason, err := c.rival()
		if reason == "" && len(c.cniConfigurations()) == 0 {
			reason = "the CNI has not written a configuration yet"
		}
		if reason != "" && reason != logged {
			slog.Info("Standing by", "reason", reason)
			logged = reason
		}
		return reason == "", err
	})
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pace):
		}
	}
}

func (c Config) serve(ctx context.Context) error {
	database, socket := filepath.Join(c.Dir, "conf.db"), filepath.Join(c.Dir, "db.sock")
	if err := c.prepare(ctx, database); err != nil {
		return err
	}
	slog.Info("Starting Open vSwitch", "dir", c.Dir)
	daemons, ctx := errgroup.WithContext(ctx)
	daemons.Go(func() error { return c.daemon(ctx, "ovsdb-server", database, "--remote=punix:"+socket) })
	daemons.Go(func() error {
		if err := c.run(ctx, "ovs-vsctl", "--db=unix:"+socket, "--retry", "--no-wait", "init"); err != nil {
			return err
		}
		// BFD runs on the switch's main thread, and must keep its pace on a busy node.
		return c.daemon(ctx, "nice", "-n", "-10", "ovs-vswitchd", "unix:"+socket)
	})
	daemons.Go(func() error {
		return poll(ctx, func() (bool, error) {
			rival, err := c.rival()
			if rival != "" {
				slog.Warn("Stopping Open vSwitch", "reason", rival)
				return true, errRival
			}
			return false, err
		})
	})
	return daemons.Wait()
}

// prepare keeps a database that is there, so that the bridge comes back with a restarted switch.
func (c Config) prepare(ctx context.Context, database string) error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(database); err == nil {
		return c.run(ctx, "ovsdb-tool", "convert", database, c.Schema)
	}
	return c.run(ctx, "ovsdb-tool", "create", database, c.Schema)
}

func (c Config) daemon(ctx context.Context, args ...string) error {
	if err := c.run(ctx, append(args, "--pidfile", "-vsyslog:off", "-vconsole:info")...); err != nil {
		return err
	}
	return fmt.Errorf("%s has ended", args)
}

// run ends a program with SIGTERM, on which ovs-vswitchd leaves the kernel's datapath as it is.
func (c Config) run(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "OVS_RUNDIR="+c.Dir)
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", args, err)
	}
	return nil
}
