package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	corev1 "k8s.io/api/core/v1"

	"github.com/outflow-io/outflow/test/lab/netns"
)

// installCNI does what a CNI's daemon does when it starts: it writes its configuration and its rules.
func (l *Lab) installCNI(node string) error {
	return errors.Join(
		writeFile(filepath.Join(PathsOf(node).CNIConf, "10-lab.conflist"), []byte(l.cniConfig(node))),
		NFT(node, l.cniRules()))
}

func (l *Lab) cniConfig(node string) string {
	var ranges, routes []string
	for _, family := range l.Families {
		ranges = append(ranges, fmt.Sprintf(`[{"subnet": %q}]`, PodRange(node).In(family)))
		routes = append(routes, fmt.Sprintf(`{"dst": %q}`, MustPrefixes("0.0.0.0/0", "::/0").In(family)))
	}
	plugin, chained := `"type": "ptp"`, ""
	if l.Plugin == Bridge {
		plugin = `"type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true`
	}
	if l.Portmap {
		chained = `, {"type": "portmap", "capabilities": {"portMappings": true}}`
	}
	return fmt.Sprintf(`{
  "cniVersion": "1.0.0",
  "name": "lab",
  "plugins": [{
    %s,
    "capabilities": {"ips": true},
    "ipam": {
      "type": "host-local",
      "dataDir": %q,
      "ranges": [%s],
      "routes": [%s]
    }
  }%s]
}
`, plugin, PathsOf(node).Disk+"/cni/ipam", strings.Join(ranges, ", "), strings.Join(routes, ", "), chained)
}

// cniRules masquerade whatever leaves the pod network.
func (l *Lab) cniRules() string {
	rules := fmt.Sprintf(`
		table inet cni {
			chain postrouting {
				type nat hook postrouting priority srcnat
				ip saddr %s ip daddr != %[1]s masquerade
				ip6 saddr %s ip6 daddr != %[2]s masquerade
			}
		}`, PodNetwork.IPv4, PodNetwork.IPv6)
	if l.DropInvalid {
		rules += `
		table inet cni {
			chain forward {
				type filter hook forward priority filter
				ct state invalid drop
			}
		}`
	}
	return rules
}

// network is a node's CNI, as a container runtime sees it.
type network struct {
	node   string
	cni    *libcni.CNIConfig
	config *libcni.NetworkConfigList
	timer  *pluginTimer
}

// pluginTimer runs plugins, and notes how long each took.
type pluginTimer struct {
	invoke.DefaultExec
	took map[string]time.Duration
}

func (t *pluginTimer) ExecPlugin(ctx context.Context, path string, stdin []byte, env []string) ([]byte, error) {
	defer func(start time.Time) { t.took[filepath.Base(path)] = time.Since(start) }(time.Now())
	return t.DefaultExec.ExecPlugin(ctx, path, stdin, env)
}

// firstNetwork reads the CNI configuration whose name sorts first.
func firstNetwork(node string) (network, error) {
	paths := PathsOf(node)
	files, err := libcni.ConfFiles(paths.CNIConf, []string{".conflist"})
	if err != nil || len(files) == 0 {
		return network{}, errors.Join(fmt.Errorf("%s has no CNI configuration", node), err)
	}
	config, err := libcni.NetworkConfFromFile(slices.Min(files))
	run := &pluginTimer{invoke.DefaultExec{RawExec: &invoke.RawExec{Stderr: os.Stderr}}, map[string]time.Duration{}}
	return network{node, libcni.NewCNIConfigWithCacheDir([]string{paths.CNIBin, pluginDir}, paths.Disk+"/cni", run), config, run}, err
}

// add connects a pod's namespace, and returns its addresses.
func (n network) add(ctx context.Context, pod *Pod) (Addrs, error) {
	answer, err := netns.Get(Netns(n.node), func() (types.Result, error) {
		return n.cni.AddNetworkList(ctx, n.config, runtimeConf(pod))
	})
	if err != nil {
		return Addrs{}, fmt.Errorf("CNI ADD of %s: %w", pod.Name, err)
	}
	result, err := types100.GetResult(answer)
	if err != nil {
		return Addrs{}, err
	}
	var addrs Addrs
	for _, ip := range result.IPs {
		addr, _ := netip.AddrFromSlice(ip.Address.IP)
		if addr = addr.Unmap(); addr.Is4() {
			addrs.IPv4 = addr
		} else {
			addrs.IPv6 = addr
		}
	}
	return addrs, nil
}

func (n network) del(ctx context.Context, pod *Pod) error {
	if err := Netns(n.node).Do(func() error { return n.cni.DelNetworkList(ctx, n.config, runtimeConf(pod)) }); err != nil {
		return fmt.Errorf("CNI DEL of %s: %w", pod.Name, err)
	}
	return nil
}

type portMapping struct {
	HostPort      int32  `json:"hostPort"`
	ContainerPort int32  `json:"containerPort"`
	Protocol      string `json:"protocol"`
}

func runtimeConf(pod *Pod) *libcni.RuntimeConf {
	key := pod.Key()
	conf := &libcni.RuntimeConf{
		ContainerID: pod.Sandbox,
		IfName:      "eth0",
		Args: [][2]string{
			{"IgnoreUnknown", "1"},
			{"K8S_POD_NAMESPACE", key.Namespace},
			{"K8S_POD_NAME", key.Name},
			{"K8S_POD_INFRA_CONTAINER_ID", pod.Sandbox},
			{"K8S_POD_UID", string(pod.UID)},
		},
		CapabilityArgs: map[string]any{},
	}
	if pod.Netns().Exists() {
		conf.NetNS = pod.Netns().Path()
	}
	if forced := validAddrs(pod.ForceIP); len(forced) > 0 {
		conf.CapabilityArgs["ips"] = texts(forced)
	}
	var mappings []portMapping
	for _, port := range pod.Ports {
		if port.Protocol == "" {
			port.Protocol = corev1.ProtocolTCP
		}
		if port.HostPort != 0 {
			mappings = append(mappings, portMapping{port.HostPort, port.ContainerPort, strings.ToLower(string(port.Protocol))})
		}
	}
	if len(mappings) > 0 {
		conf.CapabilityArgs["portMappings"] = mappings
	}
	return conf
}

func validAddrs(a Addrs) []netip.Addr {
	return slices.DeleteFunc([]netip.Addr{a.IPv4, a.IPv6}, func(addr netip.Addr) bool { return !addr.IsValid() })
}
