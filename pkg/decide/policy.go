package decide

import (
	"cmp"
	"maps"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// policy is a Policy with its gateway and its claims.
type policy struct {
	*Policy
	// gateway is nil if there is none of the name.
	gateway *gateway
	// refused says why the policy can have no address at all.
	refused *verdict
	// undecided is true if that is only because an object is missing, which a restore may bring.
	undecided bool
	// claims has one claim, or one for each namespace of a perNamespace policy, in order.
	claims []claim
}

// claim is an owner's need for a record. It ends with a record, or with a refusal.
type claim struct {
	owner   v1beta1.Owner
	record  *record
	refused *verdict
}

func (d *Decision) openPolicy(spec *Policy) *policy {
	p := &policy{Policy: spec}
	d.policies, d.policyNamed[p.Key] = append(d.policies, p), p
	d.chooseGateway(p)
	if !p.perNamespace() {
		p.claims = []claim{{owner: p.Key}}
		return p
	}
	if d.namespaces == nil {
		d.namespaces = slices.Sorted(maps.Keys(d.in.Namespaces))
	}
	for _, namespace := range d.namespaces {
		if p.namespaces.Matches(d.in.Namespaces[namespace]) {
			p.claims = append(p.claims, claim{owner: v1beta1.Owner{Name: p.Key.Name, ForNamespace: namespace}})
		}
	}
	return p
}

// chooseGateway finds the policy's gateway, and checks that the policy may use it.
func (d *Decision) chooseGateway(p *policy) {
	namespace := p.Key.Namespace
	labels, known := d.in.Namespaces[namespace]
	if namespace != "" && !known {
		p.refused, p.undecided = because(v1beta1.ReasonPending, "namespace %s is not known yet", namespace), true
		return
	}
	name := cmp.Or(p.Gateway, labels[v1beta1.DefaultGatewayLabel])
	p.gateway = d.gatewayNamed[name]
	if name == "" {
		p.gateway = d.defaultGateway
	}
	switch g := p.gateway; {
	case g == nil && name == "":
		p.refused, p.undecided = because(v1beta1.ReasonNoGateway, "the policy names no gateway and there is no default: label the "+
			"namespace with %s, or set clusterDefault on a gateway", v1beta1.DefaultGatewayLabel), true
	case g == nil:
		p.refused, p.undecided = because(v1beta1.ReasonGatewayNotFound, "there is no EgressGateway %s", name), true
	case p.invalid != nil:
		p.refused, p.undecided = because(v1beta1.ReasonInvalidSpec, "%v", p.invalid), true
	case namespace != "" && !g.allowed.Matches(labels):
		p.refused = because(v1beta1.ReasonNamespaceNotAllowed, "allowedNamespaces of gateway %s does not select namespace %s", g.Name, namespace)
	case g.nextHops && (!p.named.isEmpty() || p.useNodeIP || p.allocator != "" && p.allocator != v1beta1.AllocateDefault):
		p.refused = because(v1beta1.ReasonGatewayHasNoAddresses, "gateway %s hands traffic to next hops, which choose the address: "+
			"create the policy without egressIP", g.Name)
	}
}

// claimOf returns the policy's claim for an owner, or nil if it does not select that namespace.
func (p *policy) claimOf(owner v1beta1.Owner) *claim {
	i, found := slices.BinarySearchFunc(p.claims, owner.ForNamespace, func(c claim, namespace string) int {
		return cmp.Compare(c.owner.ForNamespace, namespace)
	})
	if !found {
		return nil
	}
	return &p.claims[i]
}

// gatewayName is the gateway that the policy names or is given, whether or not it exists.
func (p *policy) gatewayName() string {
	if p.gateway != nil {
		return p.gateway.Name
	}
	return p.Gateway
}

// wants reports whether a record is one that the policy could have been given. One that was left
// by an earlier policy of the same name may not be.
func (p *policy) wants(r *record) bool {
	if name := p.gatewayName(); name != "" && name != r.Spec.Gateway || p.refused != nil && !p.undecided {
		return false
	}
	switch {
	case p.gateway != nil && p.gateway.nextHops:
		return r.Spec.Type == v1beta1.NextHopsAddress
	case p.useNodeIP:
		return r.Spec.Type == v1beta1.NodeAddress
	case !p.named.isEmpty():
		return r.Spec.Claim != v1beta1.ClaimOwn && r.pair.includes(p.named)
	case p.allocator == v1beta1.AllocateDefault:
		return r.Spec.Claim == v1beta1.ClaimDefault
	case p.allocator == "" && r.Spec.Claim == v1beta1.ClaimDefault:
		return true
	}
	return r.Spec.Claim == v1beta1.ClaimOwn
}

func (p *Policy) isAppliedBy(applied v1beta1.Applied) bool {
	if p.Key.Namespace == "" {
		return applied.ClusterPolicies >= p.Version
	}
	return applied.Policies >= p.Version
}
