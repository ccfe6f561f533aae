package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/outflow-io/outflow/pkg/host/firewall"
	"github.com/outflow-io/outflow/pkg/host/nft"
)

// PluginName is the plugin's type in a CNI configuration, and the name of its program.
const PluginName = "outflow-cni"

// Config returns the plugin's entry for a CNI configuration list.
func (d Dirs) Config() (json.RawMessage, error) {
	return json.Marshal(struct {
		Type string `json:"type"`
		Dirs
	}{PluginName, d})
}

// Main runs the plugin.
func Main() {
	skel.PluginMainFuncs(skel.CNIFuncs{Add: add, Del: del, Check: check, GC: collect},
		version.VersionsStartingFrom("0.3.0"), "Outflow's chained CNI plugin")
}

func parse(args *skel.CmdArgs) (conf types.PluginConf, dirs Dirs, err error) {
	if err := errors.Join(json.Unmarshal(args.StdinData, &conf), json.Unmarshal(args.StdinData, &dirs)); err != nil {
		return conf, dirs, fmt.Errorf("read the configuration of %s: %w", PluginName, err)
	}
	if dirs.State == "" || dirs.Run == "" {
		return conf, dirs, fmt.Errorf("the configuration of %s needs stateDir and runDir", PluginName)
	}
	return conf, dirs, version.ParsePrevResult(&conf)
}

// podArgs are the kubelet's CNI_ARGS. The library matches them to fields by name.
type podArgs struct {
	types.CommonArgs
	K8S_POD_NAMESPACE, K8S_POD_NAME, K8S_POD_UID types.UnmarshallableString //nolint:revive,staticcheck // See above.
}

func add(args *skel.CmdArgs) error {
	conf, dirs, err := parse(args)
	if err != nil {
		return err
	}
	if conf.PrevResult == nil {
		return fmt.Errorf("%s must come after the plugin that makes the pod's interface", PluginName)
	}
	result, err := current.GetResult(conf.PrevResult)
	if err != nil {
		return err
	}
	pod := podArgs{CommonArgs: types.CommonArgs{IgnoreUnknown: true}}
	if err := types.LoadArgs(args.Args, &pod); err != nil {
		return err
	}
	sandbox := Sandbox{
		ID: args.ContainerID, Netns: args.Netns, Created: time.Now(),
		Namespace: string(pod.K8S_POD_NAMESPACE), Pod: string(pod.K8S_POD_NAME), UID: string(pod.K8S_POD_UID),
	}
	for _, ip := range result.IPs {
		if addr, ok := netip.AddrFromSlice(ip.Address.IP); ok {
			sandbox.Addrs = append(sandbox.Addrs, addr.Unmap())
		}
	}
	// The file comes first: an agent that starts too late for the call finds it.
	if err := dirs.saveSandbox(sandbox); err != nil {
		return err
	}
	if dirs.tellAgent(sandbox.ID) != nil {
		// A pod whose address may still have its former owner's rules must not start.
		if err := dirs.actAlone(sandbox, true); err != nil {
			return err
		}
	}
	return types.PrintResult(conf.PrevResult, conf.CNIVersion)
}

// actAlone restores the gate if a reboot took it, and forgets the former owner of the sandbox's
// addresses. A pod that no Drop policy can select is let through; any other waits at the gate.
func (d Dirs) actAlone(sandbox Sandbox, arriving bool) error {
	gate, err := d.Gate()
	if gate == nil {
		return err
	}
	conn, err := nft.Dial(gate.Settings.Table)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Create(firewall.Base(gate.Settings, gate.Node)); err != nil {
		return err
	}
	for _, addr := range sandbox.Addrs {
		admit := arriving && gate.Admits(sandbox.Namespace)
		if err := conn.Put(firewall.Pods(nft.FamilyOf(addr)), firewall.Bystander(addr), !admit); err != nil {
			return err
		}
	}
	return nil
}

func del(args *skel.CmdArgs) error {
	_, dirs, err := parse(args)
	if err != nil {
		return err
	}
	sandbox, _ := dirs.Sandbox(args.ContainerID) // One that cannot be read goes all the same.
	if err := os.RemoveAll(dirs.sandbox(args.ContainerID)); err != nil {
		return err
	}
	// A pod that started before the plugin was chained has no sandbox, and goes with its status.
	if sandbox != nil && dirs.tellAgent(sandbox.ID) != nil {
		if err := dirs.actAlone(*sandbox, false); err != nil {
			slog.Warn("Cannot forget the pod's addresses; their next owner will", "error", err)
		}
	}
	return nil
}

// check has nothing to verify that the agent does not repair.
func check(args *skel.CmdArgs) error {
	_, _, err := parse(args)
	return err
}

// collect removes the sandboxes whose DEL never came. Their addresses may have new owners, so
// only the agent may change rules for them.
func collect(args *skel.CmdArgs) error {
	conf, dirs, err := parse(args)
	if err != nil {
		return err
	}
	ids, err := dirs.SandboxIDs()
	for _, id := range ids {
		if !slices.ContainsFunc(conf.ValidAttachments, func(a types.GCAttachment) bool { return a.ContainerID == id }) {
			err = errors.Join(err, os.RemoveAll(dirs.sandbox(id)))
			_ = dirs.tellAgent(id) // One that is away reads the directory when it starts.
		}
	}
	return err
}
