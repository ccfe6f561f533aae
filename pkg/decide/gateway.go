package decide

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"go4.org/netipx"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
)

// Gateway is an EgressGateway, parsed.
type Gateway struct {
	Name       string
	UID        types.UID
	Generation int64
	Status     v1beta1.GatewayStatus
	// Pods selects the gateway pods, if the gateway has any.
	Pods *PodQuery

	created        time.Time
	clusterDefault bool
	nodes, allowed labels.Selector
	sharing        v1beta1.AddressSharing
	// specs has ippools first, even if it is empty.
	specs       []poolSpec
	defaultPair pair
	nextHops    bool
	staticHops  []netip.Addr
	// faults are the parts of the spec that make no sense, and are left out.
	faults []string
}

// PodQuery selects pods.
type PodQuery struct {
	Namespace string
	// Selector is a label selector, as text.
	Selector string
}

type poolSpec struct {
	name     string
	ranges   [2][]netipx.IPRange
	selector labels.Selector
	route    *v1beta1.Route
	// routeText is how agents name the route.
	routeText string
}

// NewGateway reads an EgressGateway.
func NewGateway(gateway *v1beta1.EgressGateway) *Gateway {
	spec := &gateway.Spec
	g := &Gateway{
		Name:           gateway.Name,
		UID:            gateway.UID,
		Status:         gateway.Status,
		Generation:     gateway.Generation,
		created:        gateway.CreationTimestamp.Time,
		clusterDefault: spec.ClusterDefault,
		sharing:        spec.AddressSharing,
		nodes:          labels.Nothing(),
	}
	g.allowed = g.selector("allowedNamespaces", spec.AllowedNamespaces)
	if spec.NodeSelector.Selector != nil {
		g.nodes = g.selector("nodeSelector", spec.NodeSelector.Selector)
	}
	g.addPool(v1beta1.AdditionalPool{PoolRanges: spec.IPPools.PoolRanges})
	for _, pool := range spec.AdditionalPools {
		g.addPool(pool)
	}
	var err error
	g.defaultPair, err = parsePair(spec.IPPools.IPv4DefaultEIP, spec.IPPools.IPv6DefaultEIP)
	g.ok(err)
	if spec.NextHops != nil {
		g.addHops(spec.NextHops)
	}
	return g
}

// ok notes a fault of the spec, and reports whether there is none.
func (g *Gateway) ok(err error) bool {
	if err != nil {
		g.faults = append(g.faults, err.Error())
	}
	return err == nil
}

func (g *Gateway) selector(field string, selector *metav1.LabelSelector) labels.Selector {
	parsed, err := parseSelector(field, selector)
	g.ok(err)
	return parsed
}

func (g *Gateway) addPool(pool v1beta1.AdditionalPool) {
	spec := poolSpec{name: pool.Name}
	spec.selector = g.selector(spec.String()+": nodeSelector", pool.NodeSelector)
	for _, entry := range slices.Concat(pool.IPv4, pool.IPv6) {
		if entry == "" {
			continue
		}
		r, err := ipset.ParsePoolEntry(entry)
		if err != nil {
			g.ok(fmt.Errorf("%s: %w", spec, err))
			continue
		}
		f := familyOf(r.From())
		spec.ranges[f] = append(spec.ranges[f], r)
	}
	if pool.Route != nil {
		route := v1beta1.Route{Interface: pool.Route.Interface, VLAN: pool.Route.VLAN}
		for _, text := range pool.Route.Via {
			if via, err := ipset.ParseAddr(text); g.ok(err) && !slices.Contains(route.Via, via.String()) {
				route.Via = append(route.Via, via.String())
			}
		}
		if spec.routeText = route.String(); spec.routeText != "" {
			spec.route = &route
		}
	}
	g.specs = append(g.specs, spec)
}

func (g *Gateway) addHops(hops *v1beta1.NextHops) {
	g.nextHops = true
	for _, hop := range hops.Static {
		if addr, err := ipset.ParseAddr(hop.IP); g.ok(err) && !slices.Contains(g.staticHops, addr) {
			g.staticHops = append(g.staticHops, addr)
		}
	}
	if hops.Pods == nil {
		return
	}
	if selector, err := parseSelector("nextHops.pods.selector", &hops.Pods.Selector); g.ok(err) {
		g.Pods = &PodQuery{Namespace: hops.Pods.Namespace, Selector: selector.String()}
	}
}

func (s poolSpec) String() string {
	if s.name == "" {
		return "ippools"
	}
	return "pool " + s.name
}
