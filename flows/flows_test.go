package flows_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/nft"
	"github.com/outflow-io/outflow/pkg/mirror"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/ovstest"
	"github.com/outflow-io/outflow/test/plantest"
)

var config = settings.Default()

func scenario(t *testing.T, name, node string) *plan.Planner {
	manifests, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return plantest.Plan(node, plantest.Objects(t, node, string(manifests))...)
}

func TestGoldenListings(t *testing.T) {
	for _, name := range []string{"basic", "policies", "hops"} {
		for _, node := range []string{"node1", "node2"} {
			var listing strings.Builder
			var rules nft.Ruleset
			for _, part := range scenario(t, name, node).Parts() {
				if program := flows.Render(config, part).String(); program != "" {
					fmt.Fprintf(&listing, "# %s\n%s\n", plan.Describe(part), strings.TrimSpace(program))
				}
				share := host.Firewall(config, part)
				if _, fixed := part.(*plan.Node); fixed && name+node != "basicnode1" {
					share.Chains = nil // They are the same everywhere, so they are listed once.
				}
				rules.Add(share)
			}
			plantest.Golden(t, filepath.Join("testdata", name+"."+node+".flows"), listing.String())
			plantest.Golden(t, filepath.Join("testdata", name+"."+node+".nft"), rules.Listing(config.Table))
		}
	}
}

func TestFlowsGrowWithPodsPlusDestinations(t *testing.T) {
	const pods, destinations = 250, 4096
	shared := &plan.PolicyObject{Name: plan.Name{Name: "partners"}}
	for i := range destinations {
		shared.Spec.DestSubnet = append(shared.Spec.DestSubnet, fmt.Sprintf("100.64.%d.%d", i/128, i%128*2))
	}
	objects := []plan.Object{shared}
	for i := range pods { // Each has a policy of its own as well, and so a class of its own.
		name := plan.Name{Namespace: fmt.Sprint("team-", i), Name: "web"}
		objects = append(objects, &plan.NamespaceObject{Name: name.Namespace}, &plan.PolicyObject{Name: name},
			&plan.PodObject{Name: name, Addrs: []netip.Addr{netip.AddrFrom4([4]byte{198, 18, 1, byte(i)})}})
	}
	count := 0
	for _, part := range plantest.Plan("node1", objects...).Parts() {
		count += len(flows.Render(config, part).Flows)
	}
	if most := destinations + 6*pods + 50; count < destinations || count > most {
		t.Errorf("%d flows, want at most %d", count, most)
	}
}

// Class.Decide says which policy wins. The switch must agree, for any plan.
func TestTheSwitchPicksTheWinnerThatThePlanDoes(t *testing.T) {
	sw := ovstest.Start(t)
	conn, err := of.Dial(t.Context(), sw.AddBridge(config.Bridge))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	sw.AddPort(config.Bridge, config.HostPort(), int(flows.HostPort))
	installed := mirror.New[plan.Key]()
	if _, err := installed.Attach(t.Context(), conn); err != nil {
		t.Fatal(err)
	}
	var before []plan.Part
	winners, backstops := 0, 0
	for seed := range uint64(80) {
		r := plantest.NewRandom(seed)
		planner := plantest.Plan(plantest.Node, r.Cluster()...)
		for _, part := range before {
			installed.Delete(part.Key())
		}
		before = planner.Parts()
		for _, part := range before {
			installed.Set(part.Key(), flows.Render(config, part))
		}
		if _, err := installed.Build(t.Context()); err != nil || len(installed.Refused()) > 0 {
			t.Fatalf("seed %d: %v %v", seed, err, installed.Refused())
		}
		if _, err := installed.Prune(t.Context()); err != nil {
			t.Fatal(err)
		}
		for range 8 {
			from := r.PodAddrs()[r.IntN(2)]
			to := r.Destination(from)
			trace := sw.Appctl("ofproto/trace", config.Bridge, packet(from, to))
			want := planner.Decide(from, to)
			if got := lastSet(trace, flows.RegWinner); got != idOf(want.Winner) {
				t.Fatalf("seed %d: winner %s, want %s\n%s", seed, got, idOf(want.Winner), trace)
			}
			if want.Winner != nil {
				winners++
			}
			if want.Winner != nil && want.Winner.Failure == plan.TenantSNAT {
				if got := lastSet(trace, flows.RegBackstop); got != idOf(want.Backstop) {
					t.Fatalf("seed %d: backstop %s, want %s\n%s", seed, got, idOf(want.Backstop), trace)
				}
				if want.Backstop != nil {
					backstops++
				}
			}
		}
	}
	if winners < 50 || backstops == 0 {
		t.Errorf("only %d packets had a winner and %d a backstop", winners, backstops)
	}
}

func packet(from netip.Addr, to plan.Destination) string {
	protocol := map[plan.Protocol]string{plan.TCP: "tcp", plan.UDP: "udp"}[to.Protocol]
	if from.Is4() {
		return fmt.Sprintf("in_port=%s,%s,nw_src=%s,nw_dst=%s,%[2]s_dst=%[5]d", flows.HostPort, protocol, from, to.Addr, to.Port)
	}
	return fmt.Sprintf("in_port=%s,%s6,ipv6_src=%s,ipv6_dst=%s,%[2]s_dst=%[5]d", flows.HostPort, protocol, from, to.Addr, to.Port)
}

func lastSet(trace string, register of.Field[uint32]) string {
	last := "none"
	for _, set := range regexp.MustCompile(`set_field:(0x\w+)->`+register.String()).FindAllStringSubmatch(trace, -1) {
		last = set[1]
	}
	return last
}

func idOf(member *plan.Member) string {
	if member == nil {
		return "none"
	}
	return fmt.Sprintf("%#x", member.ID)
}

func TestEveryZoneIsOneTunnelIDs(t *testing.T) {
	zones := map[uint16]bool{config.SharedZone(): true, config.NodeSNATZone(): true}
	for id := uint32(1); id <= v1beta1.TunnelIDSlots; id++ {
		zones[config.Zone(id)] = true
	}
	if len(zones) != settings.Zones || !zones[40000] || !zones[60000] || config.Zone(7) != config.Zone(7+v1beta1.TunnelIDSlots) {
		t.Errorf("%d zones, want %d from 40000 to 60000", len(zones), settings.Zones)
	}
}

func FuzzParseForget(f *testing.F) {
	f.Add(flows.Forget(2, 7, netip.MustParseAddr("198.18.1.10")).Frame)
	f.Add(flows.Forget(2, 7, netip.MustParseAddr("fd00:1::10")).Frame)
	f.Fuzz(func(t *testing.T, frame []byte) {
		if id, source, ok := flows.ParseForget(frame); ok && !strings.HasPrefix(string(frame), string(flows.Forget(2, id, source).Frame)) {
			t.Errorf("%x reads as %d, %s", frame, id, source)
		}
	})
}

// A listing in the manual names its golden file where a code block has its language.
func TestTheManualQuotesTheGoldenListings(t *testing.T) {
	page, err := os.ReadFile("../docs/pipeline.md")
	if err != nil {
		t.Fatal(err)
	}
	listings := regexp.MustCompile("(?s)```(\\w+\\.node\\d\\.\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	for _, listing := range listings {
		golden, err := os.ReadFile(filepath.Join("testdata", listing[1]))
		for line := range strings.Lines(listing[2]) {
			if !strings.Contains(string(golden), line) {
				t.Errorf("%s lacks %q (%v)", listing[1], line, err)
			}
		}
	}
	for id, name := range flows.TableNames {
		if !regexp.MustCompile(fmt.Sprintf(`\n\| [\d, ]*\b%d\b[\d, ]* \| [\w, ]*%s\b`, id, name)).Match(page) {
			t.Errorf("the manual lacks table %d, %s", id, name)
		}
	}
	if len(listings) == 0 {
		t.Error("the manual has no listing")
	}
}
