package e2e

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/outflow-io/outflow/test/lab"
)

//go:embed testdata/ovn-cni
var ovnPlugin []byte

const (
	ovnDir     = lab.Dir + "/ovn"
	northbound = "unix:" + ovnDir + "/nb.sock"
	southbound = "unix:" + ovnDir + "/sb.sock"
)

// ovn is a pod network made by OVN, laid out as Kube-OVN and OVN-Kubernetes's local gateway do it:
// a switch for each node, one router, and a port by which outbound traffic goes to the pod's host.
type ovn struct {
	*cluster
	// usr is where OVN is installed or unpacked.
	usr         string
	controllers map[string]*exec.Cmd
}

func newOVN(t *testing.T) ovn {
	northd, err := lab.Tool("ovn-northd")
	lab.Require(t, err)
	northd, err = filepath.EvalSymlinks(northd)
	lab.Require(t, err)
	o := ovn{newClusterWith(t, lab.Options{Nodes: 2}), filepath.Dir(filepath.Dir(northd)), map[string]*exec.Cmd{}}
	o.spoil()
	o.must(os.Mkdir(ovnDir, 0o755))
	for _, db := range []string{"nb", "sb"} {
		path := filepath.Join(ovnDir, db)
		o.on("node1", fmt.Sprintf("ovsdb-tool create %s.db %s/share/ovn/ovn-%s.ovsschema", path, o.usr, db))
		o.daemon("node1", db, "ovsdb-server", path+".db", "--remote=punix:"+path+".sock", "--unixctl="+path+".ctl")
		o.says("node1", "ovsdb-client list-dbs unix:"+path+".sock", "OVN_")
	}
	o.daemon("node1", "northd", "ovn-northd", "--ovnnb-db="+northbound, "--ovnsb-db="+southbound)
	o.nbctl("lr-add cluster")
	for i, node := range o.NodeNames() {
		o.join(node, i+1)
	}
	return o
}

// daemon starts a program on a node. It ends with the lab.
func (o ovn) daemon(node, name string, args ...string) *exec.Cmd {
	o.t.Helper()
	cmd := o.Command(context.Background(), node, append(args, "-vconsole:off", "-vsyslog:off", "--log-file="+lab.LogFile("ovn-"+name))...)
	cmd.Env = append(cmd.Env, "OVN_RUNDIR="+lab.PathsOf(node).OVSRun)
	o.must(cmd.Start())
	go cmd.Wait() //nolint:errcheck // It ends by being killed.
	return cmd
}

func (o ovn) nbctl(commands ...string) {
	o.t.Helper()
	o.on("node1", fmt.Sprintf("ovn-nbctl --db=%s --timeout=%d --wait=hv -- %s", northbound, 20*lab.Slowdown(), strings.Join(commands, " -- ")))
}

func (o ovn) join(node string, n int) {
	o.t.Helper()
	paths, pods := lab.PathsOf(node), lab.PodRange(node)
	router := lab.Addrs{IPv4: pods.IPv4.Addr().Next(), IPv6: pods.IPv6.Addr().Next()}
	hostMAC := fmt.Sprintf("02:00:00:00:%02d:02", n)
	o.nbctl("ls-add "+node,
		fmt.Sprintf("lrp-add cluster to-%s 02:00:00:00:%02d:01 %s/24 %s/64", node, n, router.IPv4, router.IPv6),
		fmt.Sprintf("lsp-add %s up-%[1]s -- lsp-set-type up-%[1]s router -- lsp-set-addresses up-%[1]s router -- lsp-set-options up-%[1]s router-port=to-%[1]s", node),
		fmt.Sprintf("lsp-add %s host-%[1]s -- lsp-set-addresses host-%[1]s '%s %s %s'", node, hostMAC, router.IPv4.Next(), router.IPv6.Next()),
		fmt.Sprintf("--policy=src-ip lr-route-add cluster %s %s", pods.IPv4, router.IPv4.Next()),
		fmt.Sprintf("--policy=src-ip lr-route-add cluster %s %s", pods.IPv6, router.IPv6.Next()))
	o.on(node, fmt.Sprintf(`ovs-vsctl set open . external_ids:system-id=%s external_ids:ovn-remote=%s \
			external_ids:ovn-encap-type=geneve external_ids:ovn-encap-ip=%s external_ids:ovn-bridge-datapath-type=%s \
		-- add-br br-int -- set bridge br-int datapath_type=%[4]s fail_mode=secure \
		-- add-port br-int ovn0 -- set interface ovn0 type=internal mtu_request=1400 mac='"%s"' external_ids:iface-id=host-%[1]s`,
		node, southbound, lab.NodeIP(node).IPv4, o.Datapath, hostMAC))
	o.raiseHostPort(node)
	o.startController(node)

	config := fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "ovn", "plugins": [{"type": "ovn-cni", "node": "%d", "ovs": %q, "nb": %q, "path": %q}]}`,
		n, paths.OVSRun, northbound, o.on(node, "echo $PATH"))
	o.must(os.WriteFile(filepath.Join(paths.CNIBin, "ovn-cni"), ovnPlugin, 0o755))
	o.must(os.WriteFile(filepath.Join(paths.CNIConf, "05-ovn.conflist"), []byte(config), 0o644))
	o.says(node, "cat "+paths.CNIConf+"/00-*", "ovn-cni")
}

func (o ovn) raiseHostPort(node string) {
	o.t.Helper()
	pods := lab.PodRange(node)
	o.must(lab.IP(node, "link set ovn0 up",
		fmt.Sprintf("address replace %s/24 dev ovn0", pods.IPv4.Addr().Next().Next()),
		fmt.Sprintf("address replace %s/64 dev ovn0", pods.IPv6.Addr().Next().Next())))
}

func (o ovn) startController(node string) {
	o.controllers[node] = o.daemon(node, node, "ovn-controller", "unix:"+lab.PathsOf(node).OVSRun+"/db.sock")
}

func TestOVNSharesTheSwitch(t *testing.T) {
	o := newOVN(t)
	far, near, bystander := o.pod("shop/far", "node1"), o.pod("shop/near", "node2"), o.pod("other/web", "node1")
	o.serve(near.Name, near.IP)
	o.from(far.Name).soonSeenAs(lab.NodeIP("node1"))
	o.mainGateway("node2")
	got := o.readyPolicy("shop/all", viaMain, allPods)
	outside := o.record(far.Name, near.Name)
	bothWork := func(c *cluster) {
		c.t.Helper()
		for _, pod := range []string{far.Name, near.Name} {
			c.from(pod).soonSeenAs(got.ip)
			c.from(pod).size(fragmented).soonSeenAs(got.ip)
		}
		c.from(bystander.Name).soonSeenAs(lab.NodeIP("node1"))
		c.from(far.Name).to(near.IP).soonSeenAs(far.IP)
	}
	bothWork(o.cluster)

	o.run("an ACL blocks a covered pod", func(c *cluster) {
		c.from(far.Name).to(lab.Servers[1]).seenAs(got.ip)
		o.nbctl(fmt.Sprintf("acl-add node1 from-lport 1001 'ip4.dst == %s || ip6.dst == %s' drop", lab.Servers[1].IPv4, lab.Servers[1].IPv6),
			"acl-add node1 from-lport 1000 ip allow-related")
		c.from(far.Name).to(lab.Servers[1]).soonDropped()
		c.from(near.Name).to(lab.Servers[1]).seenAs(got.ip)
		c.from(far.Name).seenAs(got.ip)
	})
	o.run("the agents restart", func(c *cluster) {
		covered, between := c.from(far.Name).streams(pace), c.from(far.Name).to(near.IP).streams(pace)
		c.stop("node1/agent", "node2/agent")
		c.start("node1/agent", "node2/agent")
		c.lostNothing(covered, got.ip)
		c.lostNothing(between, far.IP)
	})
	o.run("ovn-controller restarts", func(c *cluster) {
		began := time.Now()
		for node, controller := range o.controllers {
			c.must(controller.Process.Kill())
			o.startController(node)
		}
		o.nbctl("sync")
		bothWork(c)
		for _, node := range c.NodeNames() {
			if since := time.Since(began); c.youngest(node) < since || c.repairs(node) > 0 {
				c.t.Errorf("Outflow's bridge on %s was disturbed", node)
			}
		}
	})
	o.run("the switch restarts", func(c *cluster) {
		for _, node := range c.NodeNames() {
			c.stop(node + "/ovs")
			c.start(node + "/ovs")
			o.raiseHostPort(node)
		}
		bothWork(c)
	})
	outside.sawOnly(far.Name, got.ip)
	outside.sawOnly(near.Name, got.ip)

	o.run("Outflow is taken out", func(c *cluster) {
		between := c.from(far.Name).to(near.IP).streams(pace)
		for _, node := range c.NodeNames() {
			c.stop(node + "/agent")
			_, err := c.cleanup(node)
			c.must(err)
		}
		c.lostNothing(between, far.IP)
		c.from(far.Name).seenAs(lab.NodeIP("node1"))
	})
}
