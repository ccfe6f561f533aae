package render

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/examples"
	"github.com/outflow-io/outflow/pkg/manifest"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

func rendered(t testing.TB, text string) *Result {
	t.Helper()
	documents, err := manifest.Read("test", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	result, err := Render(t.Context(), documents, Options{Node: "node1", Namespace: "default", Agent: settings.Default()})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestTheExamplesRenderAlikeInAnyOrder(t *testing.T) {
	files, _ := fs.Glob(examples.Files, "*.yaml")
	gateway, _ := examples.Files.ReadFile("gateway.yaml")
	var texts []string
	for _, file := range files {
		text, _ := examples.Files.ReadFile(file)
		texts = append(texts, string(text))
		if !strings.Contains(string(text), "kind: EgressGateway") {
			text = slices.Concat(text, []byte("\n---\n"), gateway)
		}
		for _, warning := range rendered(t, string(text)).Warnings {
			t.Errorf("%s: %s", file, warning)
		}
	}
	want := rendered(t, strings.Join(texts, "\n---\n"))
	r := rand.New(rand.NewPCG(1, 1))
	for range 2 {
		r.Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
		if got := rendered(t, strings.Join(texts, "\n---\n")); !reflect.DeepEqual(got, want) {
			t.Fatal("another order gives another result")
		}
	}
}

// The search skips over what rivals cover. Trying every destination must find the same.
func TestTheSearchForAWinMissesNone(t *testing.T) {
	const seed, ports = 1, 6
	r := rand.New(rand.NewPCG(seed, seed))
	addr := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{203, 0, 113, byte(n)}) }
	prefix := func(widest int) netip.Prefix {
		return netip.PrefixFrom(addr(r.IntN(16)), widest+r.IntN(33-widest)).Masked()
	}
	shadowed := 0
	for round := range 500 {
		class := &plan.Class{}
		for id := range plan.PolicyID(5) {
			reach := &plan.Reach{To: plan.SetOf(prefix(28), prefix(28)), Except: plan.SetOf(prefix(31))}
			reach.Ranges = plan.Without(reach.To, reach.Except).Ranges()
			if first := uint16(r.IntN(ports)); r.IntN(2) == 0 {
				reach.Ports = []plan.Ports{{Protocol: plan.TCP, First: first, Last: first + uint16(r.IntN(ports-int(first)))}}
			}
			class.Members = append(class.Members, plan.Member{ID: id, Rule: plan.Rule{Reach: reach}})
		}
		wins := map[plan.PolicyID]bool{}
		for n := range 16 * (ports + 1) {
			if winner := class.Decide(plan.Destination{Addr: addr(n % 16), Protocol: plan.TCP, Port: uint16(n / 16)}).Winner; winner != nil {
				wins[winner.ID] = true
			}
		}
		for _, m := range class.Members {
			if got := (search{class, m, map[string]bool{}}).winsAny(plan.Without(m.Reach.To, m.Reach.Except)); got != wins[m.ID] {
				t.Fatalf("seed %d, round %d, member %d: the search says %t", seed, round, m.ID, got)
			} else if !got {
				shadowed++
			}
		}
	}
	if shadowed == 0 {
		t.Error("no case had a shadow")
	}
}

func BenchmarkRender1000Policies10000Pods(b *testing.B) {
	gateway := "apiVersion: egressgateway.spidernet.io/v1beta1\nkind: EgressGateway\nmetadata: {name: main}\n" +
		"spec: {clusterDefault: true, nodeSelector: {selector: {matchLabels: {egress: x}}}, ippools: {ipv4: [192.0.0.0/20]}}\n"
	documents := []string{gateway}
	for i := range 1000 {
		documents = append(documents, fmt.Sprintf("apiVersion: egressgateway.spidernet.io/v1beta1\nkind: EgressPolicy\n"+
			"metadata: {name: p%d}\nspec: {appliedTo: {podSelector: {matchLabels: {app: a%[1]d}}}}\n", i))
	}
	for i := range 10000 {
		documents = append(documents, fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: p%d, labels: {app: a%d}}\n"+
			"spec: {nodeName: node%d}\nstatus: {podIP: 10.0.%d.%d}\n", i, i%1000, i%50, i/250, i%250))
	}
	text := strings.Join(documents, "---\n")
	for b.Loop() {
		rendered(b, text)
	}
}
