package vswitch

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/test/nettest"
)

func newConfig(t *testing.T) Config {
	return Config{
		Dir: "/run/outflow/ovs", CNIConfDir: t.TempDir(), SystemdDir: t.TempDir(),
		Schema: filepath.Join(cmp.Or(os.Getenv("OVS_PKGDATADIR"), "/usr/share/openvswitch"), "vswitch.ovsschema"),
	}
}

func TestRivals(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	for _, test := range []struct{ script, want string }{
		{`echo '{"type": "flannel"}' >$CNI/10-flannel.conflist; echo '"antrea"' >$CNI/old.bak`, ""},
		{`mkdir $UNITS/multi-user.target.wants; touch $UNITS/multi-user.target.wants/kubelet.service $UNITS/openvswitch.service`, ""},
		{`echo '{"plugins": [{"type": "antrea"}]}' >$CNI/10-antrea.conflist`, "10-antrea.conflist"},
		{`echo '{"type":"ovn-k8s-cni-overlay"}' >$CNI/10-ovn-kubernetes.conf`, "10-ovn-kubernetes.conf"},
		{`echo '{"type": "multus", "delegates": [{"type": "kube-ovn"}]}' >$CNI/00-multus.conf`, "00-multus.conf"},
		{`mkdir $UNITS/multi-user.target.wants; ln -s /not/mounted $UNITS/multi-user.target.wants/openvswitch-switch.service`, "openvswitch-switch.service"},
	} {
		c := newConfig(t)
		nettest.Sh(t, "CNI="+c.CNIConfDir+" UNITS="+c.SystemdDir+"; "+test.script)
		if got, err := c.rival(); err != nil || (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("after %s: got %q, %v; want %q", test.script, got, err, test.want)
		}
	}
}

func TestRunsOnlyWhileTheNodeHasNoOther(t *testing.T) {
	if !nettest.Isolate(t, "ovs-vswitchd", "ovsdb-server") {
		return
	}
	c := newConfig(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*pace)
	defer cancel()
	if err := c.standBy(ctx); err == nil {
		t.Fatal("it would start before the CNI has shown itself")
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error)
	go func() { ended <- c.Run(ctx) }()
	await := func(condition string) {
		t.Helper()
		nettest.Sh(t, "export OVS_RUNDIR="+c.Dir+"; timeout 30 sh -c 'until "+condition+"; do sleep 0.02; done'")
	}
	const serving, stopped = "ovs-appctl version && ovs-vsctl show", "! grep $OVS_RUNDIR /proc/net/unix"
	nettest.Sh(t, `echo '{"type": "bridge"}' >`+c.CNIConfDir+"/10-bridge.conf")
	await(serving)
	await("ovs-vsctl set open . external_ids:kept=true")

	rival, err := net.Listen("unix", "/run/ovs-vswitchd.42.ctl")
	if err != nil {
		t.Fatal(err)
	}
	await(stopped)
	rival.Close()
	await(serving + " && ovs-vsctl get open . external_ids:kept")

	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	await(stopped)
}
