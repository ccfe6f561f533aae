package vswitch

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Plugins of the CNIs that bring their own Open vSwitch, and the services that start the host's.
var (
	rivalPlugins  = []string{"antrea", "kube-ovn", "ovn-k8s-cni-overlay"}
	rivalServices = []string{"openvswitch", "ovs-vswitchd"}
)

// rival says which other Open vSwitch runs on the node, or is going to.
func (c Config) rival() (string, error) {
	running, err := c.runningRival()
	return cmp.Or(running, c.hostRival(), c.cniRival()), err
}

// runningRival looks through the Unix sockets of the network namespace, which are listed whatever
// container has made them.
func (c Config) runningRival() (string, error) {
	sockets, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return "", fmt.Errorf("look for another Open vSwitch: %w", err)
	}
	for line := range strings.Lines(string(sockets)) {
		_, path, _ := strings.Cut(strings.TrimSpace(line), " /")
		path = "/" + path
		ofSwitch := strings.HasPrefix(filepath.Base(path), "ovs-vswitchd") || strings.HasSuffix(path, "openvswitch/db.sock")
		if ofSwitch && filepath.Dir(path) != filepath.Clean(c.Dir) {
			return "another Open vSwitch listens on " + path, nil
		}
	}
	return "", nil
}

func (c Config) hostRival() string {
	for _, name := range rivalServices {
		for _, enabled := range []string{"*.wants", "*.requires"} {
			if links, _ := filepath.Glob(filepath.Join(c.SystemdDir, enabled, "*"+name+"*.service")); len(links) > 0 {
				return "the host starts its own Open vSwitch, as " + filepath.Base(links[0])
			}
		}
	}
	return ""
}

// cniRival reads every configuration, since Multus may be the first and name the others.
func (c Config) cniRival() string {
	for _, path := range c.cniConfigurations() {
		content, _ := os.ReadFile(path) // One that is being replaced is read in the next round.
		for _, plugin := range rivalPlugins {
			if bytes.Contains(content, []byte(`"`+plugin+`"`)) {
				return fmt.Sprintf("the CNI in %s brings its own Open vSwitch", filepath.Base(path))
			}
		}
	}
	return ""
}

func (c Config) cniConfigurations() []string {
	paths, _ := filepath.Glob(filepath.Join(c.CNIConfDir, "*"))
	return slices.DeleteFunc(paths, func(path string) bool {
		return !slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(path))
	})
}
