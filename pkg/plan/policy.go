package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
)

// policy is a PolicyObject, parsed.
type policy struct {
	*PolicyObject
	id       PolicyID
	rule     Rule
	priority int32
	// Nil selectors and a nil subnet select everything.
	pods, namespaces labels.Selector
	subnet           *netipx.IPSet
}

var (
	everywhere = SetOf(IPv4.All(), IPv6.All())
	nowhere    = SetOf()
	everything = &Reach{To: everywhere, Except: nowhere, Ranges: everywhere.Ranges()}
)

func parsePolicy(o *PolicyObject) (*policy, error) {
	p := &policy{PolicyObject: o, priority: v1beta1.DefaultPriority, rule: Rule{Name: o.Name, Failure: failureOf(o)}}
	if o.Spec.Priority != nil {
		p.priority = *o.Spec.Priority
	} else if p.clusterWide() {
		p.priority = v1beta1.DefaultClusterPriority
	}
	var err error
	if p.pods, err = parseSelector(o.Spec.AppliedTo.PodSelector); err != nil {
		return nil, fmt.Errorf("podSelector: %w", err)
	}
	if p.namespaces, err = parseSelector(o.Spec.AppliedTo.NamespaceSelector); err != nil {
		return nil, fmt.Errorf("namespaceSelector: %w", err)
	}
	if p.subnet, err = parseSet(o.Spec.AppliedTo.PodSubnet, nil); err != nil {
		return nil, fmt.Errorf("podSubnet: %w", err)
	}
	if p.rule.Reach, err = parseReach(&o.Spec); err != nil {
		return nil, err
	}
	return p, nil
}

func failureOf(o *PolicyObject) Failure {
	switch snat := o.Spec.FailurePolicy == v1beta1.NodeSNAT; {
	case snat && o.Namespace == "":
		return ClusterSNAT
	case snat:
		return TenantSNAT
	case o.Namespace == "":
		return ClusterDrop
	default:
		return Drop
	}
}

func parseSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return nil, nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}

func parseSet(list []string, ifEmpty *netipx.IPSet) (*netipx.IPSet, error) {
	if len(list) == 0 {
		return ifEmpty, nil
	}
	return ipset.ParsePrefixes(list)
}

func parseReach(spec *v1beta1.PolicySpec) (*Reach, error) {
	if len(spec.DestSubnet)+len(spec.ExceptSubnet)+len(spec.DestPorts) == 0 {
		return everything, nil
	}
	to, err := parseSet(spec.DestSubnet, everywhere)
	if err != nil {
		return nil, fmt.Errorf("destSubnet: %w", err)
	}
	except, err := parseSet(spec.ExceptSubnet, nowhere)
	if err != nil {
		return nil, fmt.Errorf("exceptSubnet: %w", err)
	}
	return &Reach{To: to, Except: except, Ranges: Without(to, except).Ranges(), Ports: mergePorts(spec.DestPorts)}, nil
}

var protocols = map[corev1.Protocol]Protocol{"": TCP, corev1.ProtocolTCP: TCP, corev1.ProtocolUDP: UDP, corev1.ProtocolSCTP: SCTP}

// mergePorts returns sorted ranges that neither overlap nor touch.
func mergePorts(list []v1beta1.PortRange) []Ports {
	var all, merged []Ports
	for _, entry := range list {
		ports := Ports{protocols[entry.Protocol], uint16(entry.Port), uint16(max(entry.Port, entry.EndPort))}
		if entry.Port == 0 {
			ports.Last = math.MaxUint16
		}
		all = append(all, ports)
	}
	slices.SortFunc(all, func(a, b Ports) int {
		return cmp.Or(cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.First, b.First))
	})
	for _, ports := range all {
		if n := len(merged) - 1; n >= 0 && merged[n].Protocol == ports.Protocol && int(ports.First) <= int(merged[n].Last)+1 {
			merged[n].Last = max(merged[n].Last, ports.Last)
		} else {
			merged = append(merged, ports)
		}
	}
	return merged
}

func (p *policy) clusterWide() bool { return p.Namespace == "" }

func (p *policy) perNamespace() bool {
	return p.Spec.EgressIP.AllocatorPolicy == v1beta1.AllocatePerNamespace
}

// byPriority puts the winner first: the lowest number, then a cluster policy, then the older,
// then by name.
func byPriority(a, b *policy) int {
	return cmp.Or(
		cmp.Compare(a.priority, b.priority),
		cmp.Compare(a.Namespace, b.Namespace), // Empty, or the one namespace of the pod.
		cmp.Compare(a.Created, b.Created),
		cmp.Compare(a.Name.Name, b.Name.Name),
	)
}

func (p *policy) selectsNamespace(namespace *NamespaceObject) bool {
	if !p.clusterWide() {
		return p.Namespace == namespace.Name
	}
	return p.namespaces == nil || p.namespaces.Matches(labels.Set(namespace.Labels))
}

func (p *policy) selectsPod(pod *PodObject) bool {
	return p.pods == nil || p.pods.Matches(labels.Set(pod.Labels))
}

func (p *policy) selectsAddr(addr netip.Addr) bool {
	return p.subnet == nil || p.subnet.Contains(addr)
}

// fits reports whether an address is of the sort that the policy asks for. Records name their
// owners by name, so one may be left from an earlier policy of that name.
func (p *policy) fits(r *record) bool {
	ask := p.Spec.EgressIP
	if name := p.Spec.EgressGatewayName; name != "" && name != r.Spec.Gateway {
		return false
	}
	if r.Spec.Type == v1beta1.NextHopsAddress {
		return true
	}
	for _, text := range []string{ask.IPv4, ask.IPv6} {
		if addr, err := ipset.ParseAddr(text); err == nil && !slices.Contains(r.addrs, addr) {
			return false
		}
	}
	return ask.UseNodeIP == (r.Spec.Type == v1beta1.NodeAddress)
}

// minBurst lets a few full-size segmentation batches through, without which TCP starves.
const minBurst = 2 * 65536 * 8

// limit returns the policy's bandwidth, or nil.
func (p *policy) limit() *Limit {
	bandwidth := p.Spec.Bandwidth
	if bandwidth == nil {
		return nil
	}
	limit := &Limit{ID: p.id, Policy: p.Name, Rate: bandwidth.Rate.Value()}
	limit.Burst = max(limit.Rate/10, minBurst)
	if bandwidth.Burst != nil {
		limit.Burst = bandwidth.Burst.Value()
	}
	// The API server picks the UID, so nobody can aim for another policy's tag.
	sum := sha256.Sum256([]byte(string(p.UID) + p.Name.String()))
	limit.Tag = [6]byte(sum[:6])
	limit.Tag[0] = limit.Tag[0]&^0x03 | 0x02 // A locally administered unicast MAC address.
	return limit
}
