package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	ovsdbServer = "ovsdb-server"
	vswitchd    = "ovs-vswitchd"
	// Userspace tunnels need the node's address on a bridge that has the node's cable.
	uplinkBridge = "br-phy"
)

// Uplink names the interface that has a node's address.
func (l *Lab) Uplink() string {
	if l.Datapath == Userspace {
		return uplinkBridge
	}
	return mainLAN
}

func (l *Lab) startOVS(ctx context.Context, node string) error {
	if !Netns(node).Exists() {
		return fmt.Errorf("%s has no power", node)
	}
	if running(node+"/"+vswitchd) && running(node+"/"+ovsdbServer) {
		return nil
	}
	if err := l.startOVSDB(ctx, node); err != nil {
		return err
	}
	err := l.launch(ctx, program{
		name: node + "/" + vswitchd, host: node,
		args: []string{"nice", "-n", "-10", vswitchd, "--pidfile", "-vsyslog:off"}, // as ovs-ctl runs it
		ready: func(ctx context.Context) error {
			// After a change, and only then, ovs-vsctl waits until the switch has applied the whole database.
			_, err := l.Run(ctx, node, "ovs-vsctl", fmt.Sprint("--timeout=", 2*Slowdown()),
				"set", "Open_vSwitch", ".", fmt.Sprint("external_ids:lab-start=", time.Now().UnixNano()))
			return err
		},
	})
	if err != nil {
		return err
	}
	// Where the scheduler groups processes by session, it is the group's niceness that counts.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", processOf(node+"/"+vswitchd).PID), []byte("-10"), 0)
	if l.Datapath == Userspace {
		return l.bridgeUplink(ctx, node)
	}
	return nil
}

func (l *Lab) startOVSDB(ctx context.Context, node string) error {
	paths := PathsOf(node)
	database, socket := filepath.Join(paths.OVSDB, "conf.db"), filepath.Join(paths.OVSRun, "db.sock")
	if !exists(database) {
		schema, err := ovsSchema()
		if err != nil {
			return err
		}
		if _, err := l.Run(ctx, node, "ovsdb-tool", "create", database, schema); err != nil {
			return err
		}
	}
	return l.launch(ctx, program{
		name: node + "/" + ovsdbServer, host: node,
		args: []string{ovsdbServer, database, "--remote=punix:" + socket, "--pidfile", "-vsyslog:off"},
		ready: func(ctx context.Context) error {
			_, err := l.Run(ctx, node, "ovs-vsctl", "--no-wait", "init")
			return err
		},
	})
}

// bridgeUplink moves a node's address from its cable to the bridge.
func (l *Lab) bridgeUplink(ctx context.Context, node string) error {
	uplink := l.cables(node)[0]
	_, err := l.Run(ctx, node, "ovs-vsctl", "--timeout=60", "--may-exist", "add-br", uplinkBridge,
		"--", "set", "bridge", uplinkBridge, "datapath_type=netdev", fmt.Sprintf("other_config:hwaddr=%q", uplink.mac()),
		"--", "--may-exist", "add-port", uplinkBridge, mainLAN)
	if err != nil {
		return err
	}
	// The kernel sees every frame that the switch reads from the cable. With another MAC address
	// there, it takes none of them for its own.
	other := uplink.mac()
	other[1]++
	return errors.Join(
		Netns(node).Sysctl("ipv6/conf/"+mainLAN+"/disable_ipv6=1"),
		IP(node, slices.Concat([]string{
			"address flush dev " + mainLAN,
			fmt.Sprintf("link set %s arp off address %s", mainLAN, other),
			"link set " + uplinkBridge + " up",
		}, l.addressCommands(uplink, uplinkBridge))...))
}

// stopOVS kills a node's Open vSwitch. On the userspace datapath the address goes back to the
// cable, so that the node stays on the network as it does on the kernel datapath.
func (l *Lab) stopOVS(node string) error {
	err := killPrograms(node+"/"+vswitchd, node+"/"+ovsdbServer)
	if err != nil || l.Datapath == Kernel || !Netns(node).Exists() {
		return err
	}
	uplink := l.cables(node)[0]
	return errors.Join(
		Netns(node).Sysctl("ipv6/conf/"+mainLAN+"/disable_ipv6=0"),
		IP(node, slices.Concat([]string{
			"address flush dev " + uplinkBridge,
			"link set " + uplinkBridge + " down",
			fmt.Sprintf("link set %s arp on address %s", mainLAN, uplink.mac()),
		}, l.addressCommands(uplink, mainLAN))...))
}
