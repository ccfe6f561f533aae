package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/ovstest"
)

// programOVN gives each pod a reroute policy and a SNAT row, in one transaction on an open
// connection. It returns the time until ovn-controller has installed their flows.
func programOVN(b *testing.B, pods int) seconds {
	ovs := ovstest.Start(b)
	defer ovs.Stop()
	defer startOVN(b, ovs)()
	ovs.Run("ovn-nbctl", strings.Fields(`--db=unix:`+ovs.RunDir+`/nb.sock --timeout=60 --wait=hv
		lr-add router -- set logical_router router options:chassis=node1
		-- lrp-add router inside 02:00:00:00:00:01 100.127.255.254/10
		-- lrp-add router outside 02:00:00:00:00:02 192.0.2.1/24`)...)

	request := egressTransaction(pods)
	conn, err := net.Dial("unix", ovs.RunDir+"/nb.sock")
	must(b, err)
	defer conn.Close()
	must(b, conn.SetDeadline(time.Now().Add(2*patience)))
	answers := json.NewDecoder(conn)
	transact := func(operations string) {
		_, err := fmt.Fprintf(conn, `{"id": 1, "method": "transact", "params": ["OVN_Northbound", %s]}`, operations)
		must(b, err)
		var answer json.RawMessage
		must(b, answers.Decode(&answer))
		if bytes.Contains(answer, []byte(`"error":"`)) || bytes.Contains(answer, []byte(`"error":{`)) {
			b.Fatalf("OVN answers ...%s", answer[max(0, len(answer)-500):])
		}
	}
	took := timed(func() {
		transact(request)
		transact(`{"op": "wait", "table": "NB_Global", "where": [], "columns": ["hv_cfg"], "until": "==", "rows": [{"hv_cfg": 100}]}`)
	})
	requireFlows(b, ovs, "br-int", 2*pods)
	return took
}

func egressTransaction(pods int) string {
	var operations, policies, nats []string
	for n := range pods {
		operations = append(operations, fmt.Sprintf(`
			{"op": "insert", "table": "Logical_Router_Policy", "uuid-name": "p%d",
				"row": {"priority": 100, "match": "ip4.src == %v", "action": "reroute", "nexthops": "192.0.2.254"}},
			{"op": "insert", "table": "NAT", "uuid-name": "n%[1]d", "row": {"type": "snat", "logical_ip": "%v", "external_ip": "%v"}}`,
			n, podAddress(n), nth(pool, n/podsPerPolicy)))
		policies = append(policies, fmt.Sprintf(`["named-uuid", "p%d"]`, n))
		nats = append(nats, fmt.Sprintf(`["named-uuid", "n%d"]`, n))
	}
	return fmt.Sprintf(`%s,
		{"op": "update", "table": "Logical_Router", "where": [], "row": {"policies": ["set", [%s]], "nat": ["set", [%s]]}},
		{"op": "update", "table": "NB_Global", "where": [], "row": {"nb_cfg": 100}}`,
		strings.Join(operations, ","), strings.Join(policies, ","), strings.Join(nats, ","))
}

// startOVN runs OVN's databases and daemons beside a switch, and returns the function that ends them.
func startOVN(b *testing.B, ovs *ovstest.Switch) (stop func()) {
	northd, err := lab.Tool("ovn-northd")
	lab.Require(b, err)
	northd, err = filepath.EvalSymlinks(northd)
	must(b, err)
	dir := ovs.RunDir
	var daemons []*exec.Cmd
	start := func(name string, args ...string) {
		daemon := exec.CommandContext(b.Context(), name, append(args, "-vsyslog:off", "-vconsole:off")...)
		daemon.Env = append(os.Environ(), "OVS_RUNDIR="+dir, "OVN_RUNDIR="+dir)
		daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		must(b, ovs.Do(daemon.Start))
		daemons = append(daemons, daemon)
	}
	for _, db := range []string{"nb", "sb"} {
		file, socket := filepath.Join(dir, db+".db"), filepath.Join(dir, db+".sock")
		ovs.Run("ovsdb-tool", "create", file, filepath.Join(northd, "../../share/ovn/ovn-"+db+".ovsschema"))
		start("ovsdb-server", file, "--remote=punix:"+socket)
		ovstest.Eventually(b, db+" answers", func() bool {
			_, err := ovs.Try("ovn-"+db+"ctl", "--db=unix:"+socket, "init")
			return err == nil
		})
	}
	ovs.AddBridge("br-int")
	ovs.Vsctl("set", "Open_vSwitch", ".", "external_ids:system-id=node1", "external_ids:ovn-remote=unix:"+dir+"/sb.sock",
		"external_ids:ovn-encap-type=geneve", "external_ids:ovn-encap-ip=192.0.2.1", "external_ids:ovn-bridge-datapath-type=netdev")
	start("ovn-northd", "--ovnnb-db=unix:"+dir+"/nb.sock", "--ovnsb-db=unix:"+dir+"/sb.sock")
	start("ovn-controller", "unix:"+ovs.DatabaseSocket())
	ovs.Run("ovn-sbctl", "--db=unix:"+dir+"/sb.sock", "--timeout=60", "wait-until", "Chassis_Private", "node1")
	return func() {
		for _, daemon := range daemons {
			_ = daemon.Process.Kill()
			_ = daemon.Wait() // It says that it was killed.
		}
	}
}
