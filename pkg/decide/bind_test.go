package decide

import (
	"fmt"
	"math"
	"testing"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

const (
	dualPools = onEgressNodes + `ippools: {ipv4: [192.0.2.128/29], ipv6: ["2001:db8::1-2001:db8::ff"]}, `
	onePool   = onEgressNodes + `ippools: {ipv4: [192.0.2.128/29]}, `
	own       = "allocatorPolicy: rr"
	shared    = "allocatorPolicy: default"
)

// Each case creates policies in order. A row is the policy, its egressIP, its outcome, and part
// of its message.
func TestWhatAPolicyGets(t *testing.T) {
	const pair1, named = "192.0.2.129 2001:db8::1 node2 Ready", `ipv4: 192.0.2.133, ipv6: "2001:DB8:0::33"`
	const namedPair = "192.0.2.133 2001:db8::33 node2 Ready"
	tests := map[string]struct {
		gateway string
		rows    [][4]string
	}{
		"one family is named": {dualPools, [][4]string{
			{"a/four", "ipv4: 192.0.2.133", "192.0.2.133 2001:db8::1 node2 Ready"},
			{"a/six", `ipv6: "2001:db8::33"`, "192.0.2.129 2001:db8::33 node3 Ready"},
			{"a/again", "ipv4: 192.0.2.133, " + shared, "192.0.2.133 2001:db8::1 node2 Ready"},
		}},
		"a pair is shared in its namespace": {dualPools, [][4]string{
			{"a/first", named, namedPair},
			{"a/second", named, namedPair},
			{"a/half", `ipv4: 192.0.2.133, ipv6: "2001:db8::34"`, "AddressConflict", "EgressPolicy a/first"},
			{"b/other", named, "AddressConflict", "addressSharing"},
			{"cluster", named, "AddressConflict", "addressSharing"},
		}},
		"or in the cluster": {dualPools + "addressSharing: Cluster", [][4]string{
			{"a/first", named, namedPair},
			{"b/other", named, namedPair},
			{"a/own", own, "192.0.2.129 2001:db8::1 node3 Ready"},
			{"a/thief", "ipv4: 192.0.2.129", "AddressConflict", "a/own"},
		}},
		"nothing, with no default": {dualPools, [][4]string{
			{"a/first", "", pair1},
			{"a/second", "", "192.0.2.130 2001:db8::2 node3 Ready"},
			{"a/default", shared, "192.0.2.131 2001:db8::3 node2 Ready"},
			{"b/default", shared, "192.0.2.131 2001:db8::3 node2 Ready"},
		}},
		"a named default": {onEgressNodes + `ippools: {ipv4: [192.0.2.128/29], ipv6: ["2001:db8::1"], ipv4DefaultEIP: 192.0.2.129}`, [][4]string{
			{"a/nothing", "", pair1},
			{"b/default", shared, pair1},
			{"c/named", "ipv4: 192.0.2.129", pair1},
			{"a/own", own, "PoolExhausted"},
			{"a/half", "ipv4: 192.0.2.130", "192.0.2.130 node3 Ready +PoolExhausted", "failurePolicy applies to IPv6"},
		}},
		"the default is kept for those who ask": {onEgressNodes + `ippools: {ipv4: [192.0.2.128/29], ipv4DefaultEIP: 192.0.2.129}`, [][4]string{
			{"a/own", own, "192.0.2.130 node2 Ready"},
		}},
		"node addresses": {onEgressNodes, [][4]string{
			{"a/first", "useNodeIP: true", "192.0.2.2 node2 Ready"},
			{"b/second", "useNodeIP: true, " + shared, "192.0.2.2 node2 Ready"},
			{"a/static", "ipv4: 192.0.2.3", "192.0.2.3 node3 Ready"},
			{"a/plain", "ipv4: 192.0.2.1", "AddressNotInPool"},
			{"a/none", "", "PoolExhausted"},
		}},
		"reserved addresses": {onEgressNodes + `additionalPools: [{name: a, ipv4: [192.0.2.1-192.0.2.5], route: {via: [192.0.2.4]}}]`, [][4]string{
			{"a/via", "ipv4: 192.0.2.4", "AddressNotInPool"},
			{"a/first", "", "192.0.2.5 node2 Ready"},
			{"a/second", "", "PoolExhausted"},
		}},
		"pools in order": {onEgressNodes + `ippools: {ipv4: [10.0.0.9]}, additionalPools: [{name: z, ipv4: [10.0.0.5]}, {name: a, ipv4: [10.0.0.1]}]`, [][4]string{
			{"a/1", "", "10.0.0.9 node2 Ready"}, {"a/2", "", "10.0.0.5 node3 Ready"}, {"a/3", "", "10.0.0.1 node2 Ready"},
		}},
		"a pair from pools that go together": {onePool + `additionalPools: [{name: far, ipv6: ["2001:db8:f::/64"], route: {interface: eth1}}, {name: six, ipv6: ["2001:db8::1"]}]`, [][4]string{
			{"a/auto", "", pair1},
			{"a/mixed", `ipv4: 192.0.2.133, ipv6: "2001:db8:f::1"`, "AddressNotInPool", "nodes or routes differ"},
		}},
		"next hops": {`nextHops: {static: [{ip: 192.0.2.80}]}`, [][4]string{
			{"a/plain", "", "Ready"},
			{"b/default", shared, "Ready"},
			{"a/own", own, "GatewayHasNoAddresses"},
		}},
		"a closed gateway": {onePool + `allowedNamespaces: {matchLabels: {trusted: "true"}}`, [][4]string{
			{"a/tenant", "", "NamespaceNotAllowed"},
			{"cluster", "", "192.0.2.129 node2 Ready"},
		}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.gateway("main", test.gateway)
			for _, row := range test.rows {
				w.policy(row[0], "main", row[1])
				w.settle()
			}
			for _, row := range test.rows {
				w.expect(row[0], row[2], row[3])
			}
		})
	}
}

func TestDefaultGatewayIsChosenOnce(t *testing.T) {
	w := newWorld(t)
	w.policy("a/early", "", "")
	w.expect("a/early", "NoGateway")
	w.gateway("first", onEgressNodes+"clusterDefault: true, ippools: {ipv4: [10.0.1.0/24]}")
	w.gateway("second", onEgressNodes+"clusterDefault: true, ippools: {ipv4: [10.0.2.0/24]}")
	w.expectGateway("second", "Ready +DefaultIgnored", "first")

	w.in.Namespaces["a"] = w.labels(v1beta1.DefaultGatewayLabel + "=missing")
	w.policy("a/late", "", "")
	w.expect("a/late", "GatewayNotFound", "missing")
	w.in.Namespaces["a"] = w.labels(v1beta1.DefaultGatewayLabel + "=second")
	w.expect("a/late", "10.0.2.1 node3 Ready")
	w.expect("a/early", "10.0.1.1 node2 Ready")
}

func TestFreedAddressesAreReusedLast(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onEgressNodes+"ippools: {ipv4: [10.0.0.1-10.0.0.3]}")
	w.policy("a/1", "main", "")
	w.policy("a/2", "main", "")
	w.settle()
	for _, name := range []string{"a/2", "a/1"} {
		w.delete(name)
		w.settle()
	}
	for i, want := range []string{"10.0.0.3 node2", "10.0.0.2 node3", "10.0.0.1 node2"} {
		name := fmt.Sprint("b/", i)
		w.policy(name, "main", "")
		w.expect(name, want+" Ready")
	}
	w.expectGateway("main", "Ready +PoolExhausted")
}

func TestAnAddressIsNotGivenWhileItsRecordExists(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onEgressNodes+"ippools: {ipv4: [10.0.0.1]}")
	w.policy("a/old", "main", "")
	w.settle()
	w.in.Leaving = w.in.Records
	w.delete("a/old")
	w.policy("b/new", "main", "ipv4: 10.0.0.1")
	w.expect("b/new", "Pending", "being released")
	w.in.Leaving = nil
	w.expect("b/new", "10.0.0.1 node2 Ready")
}

func TestPoolsChangeUnderAnAddress(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onePool)
	w.policy("a/p", "main", "")
	w.settle()
	w.gateway("main", onEgressNodes+"ippools: {ipv4: [10.0.0.1]}")
	w.expect("a/p", "192.0.2.129 node2 Ready +OutsidePool")
	w.expectGateway("main", "Ready +OutsidePool", "192.0.2.129")

	w.gateway("other", onePool)
	w.policy("b/p", "other", "ipv4: 192.0.2.129")
	w.expect("b/p", "AddressConflict", "gateway main")

	w.gateway("main", dualPools)
	w.expect("a/p", "192.0.2.129 2001:db8::1 node2 Ready")
	w.expectGateway("other", "Ready +PoolOverlap", "gateway main")
	w.expect("b/p", "AddressConflict")

	w.in.Gateways = nil
	w.expect("a/p", "192.0.2.129 2001:db8::1 GatewayNotFound")
	w.gateway("main", `nextHops: {static: [{ip: 192.0.2.80}]}`)
	w.expect("a/p", "Ready")
}

func TestGatewayFaultsAndCounts(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onEgressNodes+`ippools: {ipv4: [10.0.0.9 - 10.0.0.1, 10.0.1.0/30, 10.0.1.1], ipv6: ["", "2001:db8::/64"]}`)
	w.policy("a/p", "main", "")
	w.expectGateway("main", "InvalidSpec", "write 10.0.0.1-10.0.0.9")
	w.expect("a/p", "10.0.1.1 2001:db8::1 node2 Ready")
	want := v1beta1.IPUsage{IPv4Total: 2, IPv4Free: 1, IPv6Total: math.MaxInt32, IPv6Free: math.MaxInt32}
	if got := w.statuses["main"].IPUsage; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	w.gateway("bad", onEgressNodes+`ippools: {ipv4: [10.0.2.1], ipv4DefaultEIP: 10.0.3.1}`)
	w.node(2, "egress=true").MaxHeld = "ten"
	w.expectGateway("bad", "InvalidSpec +InvalidAnnotation", "10.0.3.1", `"ten"`)
}

func TestClosingAGatewayOrItsSharingTakesAddressesBack(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onePool+"addressSharing: Cluster")
	w.policy("a/p", "main", "ipv4: 192.0.2.130")
	w.policy("b/p", "main", "ipv4: 192.0.2.130")
	w.expect("b/p", "192.0.2.130 node2 Ready")
	w.gateway("main", onePool)
	w.expect("b/p", "AddressConflict")
	w.gateway("main", onePool+"allowedNamespaces: {matchLabels: {a: b}}")
	w.expectAllocations(nil)
}

func TestANewPolicyOfTheSameNameKeepsOnlyWhatItAsksFor(t *testing.T) {
	for _, test := range []struct{ gateway, egressIP, want string }{
		{"main", "ipv4: 192.0.2.133", "192.0.2.133"},
		{"main", "ipv4: 192.0.2.134", "192.0.2.134"},
		{"main", own, "192.0.2.129"},
		{"main", "useNodeIP: true", "192.0.2.2"},
		{"other", "", "10.0.0.1"},
		{"", "", "10.0.0.1"},
	} {
		w := newWorld(t)
		w.gateway("main", onePool)
		w.gateway("other", onEgressNodes+"clusterDefault: true, ippools: {ipv4: [10.0.0.1]}")
		w.policy("a/p", "main", "ipv4: 192.0.2.133")
		w.settle()
		w.policy("a/p", test.gateway, test.egressIP)
		if w.expect("a/p", test.want+" node2 Ready"); len(w.in.Records) != 1 {
			t.Errorf("%v: %d records", test, len(w.in.Records))
		}
	}
}

func TestAnnotationsGrantNothing(t *testing.T) {
	for _, hint := range []string{"192.0.2.129", "192.0.2.134", "10.0.0.1", "192.0.2.2", "x=y ,,", "192.0.2.133,2001:db8::1"} {
		w := newWorld(t)
		w.gateway("main", onEgressNodes+`ippools: {ipv4: [192.0.2.128/29], ipv4DefaultEIP: 192.0.2.134}`)
		w.gateway("closed", onEgressNodes+"allowedNamespaces: {matchLabels: {a: b}}, ippools: {ipv4: [10.0.0.1]}")
		w.policy("a/victim", "main", own)
		w.settle()
		w.policy("b/p", "main", own).Notes = Notes{Gateway: "closed", Addresses: hint}
		w.expect("b/p", "192.0.2.130 node3 Ready")
		w.expect("a/victim", "192.0.2.129 node2 Ready")
	}
}

func TestFortyNamespacesSurviveAnyNode(t *testing.T) {
	for dead := 1; dead <= 6; dead++ {
		w := newWorld(t)
		for i := 1; i <= 6; i++ {
			w.node(i, fmt.Sprint("egress=true,zone=", (i-1)/3)).MaxHeld = "10"
		}
		w.gateway("main", onEgressNodes+`additionalPools: [
			{name: a, ipv4: [10.0.0.0/24], nodeSelector: {matchLabels: {zone: "0"}}},
			{name: b, ipv4: [10.0.1.0/24], nodeSelector: {matchLabels: {zone: "1"}}, route: {interface: eth1}}]`)
		w.policy("tenants", "main", "allocatorPolicy: perNamespace")
		for i := range 40 {
			// The namespaces come at once, or in batches.
			if w.in.Namespaces[fmt.Sprint("tenant", i)] = nil; dead > 1 && i%dead == 0 {
				w.settle()
			}
		}
		w.expect("tenants", "Ready")
		before := w.allocations()
		name := fmt.Sprint("node", dead)
		w.spoil = func() { w.report(name, func(a *Agent) { *a = Agent{} }) }
		w.expectAllocations(before)
		w.expect("tenants", "Ready +AgentsAway +NoStandby")
		held := 0
		for _, n := range w.statuses["main"].NodeList {
			if held += int(n.Addresses); n.Addresses > 10 || n.Name == name && n.Addresses > 0 {
				t.Errorf("without %s, %s holds %d", name, n.Name, n.Addresses)
			}
		}
		if held != 40 {
			t.Errorf("without %s, %d addresses are held", name, held)
		}
	}
}

func TestCaps(t *testing.T) {
	w := newWorld(t)
	w.in.MaxAddresses = 1
	w.gateway("main", onePool)
	w.policy("a/node", "main", "useNodeIP: true")
	w.policy("a/1", "main", "")
	w.expect("a/1", "192.0.2.129 node2 Ready")
	w.policy("a/2", "main", "")
	w.policy("a/3", "main", "")
	w.expect("a/1", "192.0.2.129 node2 Ready +NoStandby")
	w.expect("a/3", "192.0.2.131 NoRoom", "node2 is at its cap of 1")
	w.expectGateway("main", "Ready +NoStandby", "192.0.2.129")
	w.node(3, "egress=true").MaxHeld = "3"
	w.expect("a/3", "192.0.2.131 node3 Ready +NoStandby")
	w.expect("a/1", "192.0.2.129 node2 Ready")
	w.expect("a/node", "192.0.2.2 node2 Ready")
}
