package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"sync"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/query"
)

// ConnectionsRequest selects connections, as the user typed it.
type ConnectionsRequest struct {
	Pod, Policy, Address, Destination, Node string
	// Limit is the most to print. Zero means all.
	Limit int32
}

// Connection is a translated connection, and whose it is.
type Connection struct {
	explain.Sender
	explain.Translation
}

// search asks the nodes that translate for their connections, and then the pods' nodes whose those are.
type search struct {
	*Cluster
	question v1beta1.ConnectionsQuery
	nodes    []string
	// policy and namespace can be told only from the second answer.
	policy    plan.Name
	namespace string
	limit     int

	mu    sync.Mutex
	found []Connection
	// mute are the nodes that could not say whose a connection is.
	mute map[string]error
}

// Connections prints the live translations that a request selects.
func (c *Cluster) Connections(ctx context.Context, out Output, request ConnectionsRequest) error {
	s, err := c.prepareSearch(ctx, request)
	if err != nil {
		return err
	}
	failure := onEach(s.nodes, func(node string) error { return s.ask(ctx, node) })
	if errors.Is(failure, errMayNotAsk) {
		return failure
	}
	slices.SortFunc(s.found, func(a, b Connection) int {
		return cmp.Or(a.SeenAs.Compare(b.SeenAs), a.Destination.Compare(b.Destination), cmp.Compare(a.Protocol, b.Protocol), a.Source.Compare(b.Source))
	})
	if s.full() {
		s.found = s.found[:s.limit]
		out.Note("note: there are more than these %d; narrow the search, or raise --limit", s.limit)
	}
	if err := Print(out, s.found, s.describe); err != nil {
		return err
	}
	if err := errors.Join(failure, errors.Join(slices.Collect(maps.Values(s.mute))...)); err != nil || len(s.found) > 0 {
		return err
	}
	out.Note("No live connection matches. One that has closed is remembered for up to two minutes.")
	if request == (ConnectionsRequest{Limit: request.Limit}) {
		return nil
	}
	return ErrUnwell
}

func (c *Cluster) prepareSearch(ctx context.Context, request ConnectionsRequest) (s *search, err error) {
	s = &search{Cluster: c, limit: int(request.Limit), found: []Connection{}, mute: map[string]error{}}
	if request.Limit < 0 {
		return nil, usage("--limit must not be negative")
	}
	if s.question.SeenAs, err = parseEndpoint("--address", request.Address); err != nil {
		return nil, err
	}
	if s.question.Destination, err = parseEndpoint("--to", request.Destination); err != nil {
		return nil, err
	}
	if request.Policy != "" {
		if s.policy, err = c.policyName(request.Policy); err != nil {
			return nil, err
		}
	} else if c.Narrowed && request.Pod == "" {
		s.namespace = c.Namespace
	} else if s.limit > 0 {
		s.question.Limit = min(request.Limit, math.MaxInt32-1) + 1 // One more shows that there are more.
	}
	podNode := ""
	if request.Pod != "" {
		if podNode, err = s.fromPod(ctx, request.Pod); err != nil {
			return nil, err
		}
	}
	if err = s.chooseNodes(ctx, podNode); err == nil && request.Node != "" {
		s.nodes, err = []string{request.Node}, CheckNodeName(request.Node)
	}
	return s, err
}

func (s *search) fromPod(ctx context.Context, text string) (node string, err error) {
	name, err := s.podName(text)
	if err != nil {
		return "", err
	}
	pod, err := s.pod(ctx, name)
	if err != nil {
		return "", err
	}
	for _, ip := range pod.Status.PodIPs {
		s.question.Sources = append(s.question.Sources, ip.IP)
	}
	if len(s.question.Sources) == 0 {
		return "", fmt.Errorf("pod %s has no address yet", name)
	}
	return pod.Spec.NodeName, nil
}

// chooseNodes spares the nodes that cannot have a match: a gateway has a say in few addresses, and
// any other node translates only under NodeSNAT.
func (s *search) chooseNodes(ctx context.Context, podNode string) error {
	kinds := []kind{tunnels, addresses}
	switch {
	case s.policy.Namespace != "":
		kinds = append(kinds, policies.in(s.policy.Namespace).named(s.policy.Name))
	case s.policy.Name != "":
		kinds = append(kinds, clusterPolicies.named(s.policy.Name))
	case podNode == "" && s.question.SeenAs.Address == "":
		kinds = append(kinds, policies, clusterPolicies)
	}
	o, err := s.need(ctx, kinds...)
	if err != nil {
		return err
	}
	named := policiesOf(o)
	if s.policy.Name != "" && len(named) == 0 {
		return fmt.Errorf("there is no policy %s; write NAMESPACE/NAME for an EgressPolicy, and NAME for an EgressClusterPolicy", s.policy)
	}
	serving, pooled := s.servingNodes(o)
	// An address that is from no pool may be any node's own.
	fallback := !pooled && (s.question.SeenAs.Address != "" || slices.ContainsFunc(named, func(p policy) bool { return p.spec.FailurePolicy == v1beta1.NodeSNAT }))
	for _, tunnel := range each[*v1beta1.EgressTunnel](o) {
		if serving[tunnel.Name] || tunnel.Name == podNode || fallback && podNode == "" && s.mayOwn(tunnel) {
			s.nodes = append(s.nodes, tunnel.Name)
		}
	}
	return nil
}

func (s *search) servingNodes(o objects) (nodes map[string]bool, pooled bool) {
	nodes, seenAs := map[string]bool{}, s.question.SeenAs.Address
	if s.policy.Name != "" {
		s.question.TunnelIDs = []uint32{0}
	}
	for _, address := range each[*v1beta1.EgressAddress](o) {
		spec := address.Spec
		owned := slices.ContainsFunc(spec.Owners, func(owner v1beta1.Owner) bool { return ownerName(owner) == s.policy })
		exact := seenAs != "" && (seenAs == spec.IPv4 || seenAs == spec.IPv6)
		pooled = pooled || exact && spec.Type == v1beta1.PoolAddress
		if owned {
			s.question.TunnelIDs = append(s.question.TunnelIDs, spec.TunnelID)
		}
		for _, node := range spec.Nodes {
			nodes[node] = nodes[node] || (owned || s.policy.Name == "") && (exact || seenAs == "")
		}
	}
	return nodes, pooled
}

func (s *search) mayOwn(tunnel *v1beta1.EgressTunnel) bool {
	seenAs := s.question.SeenAs.Address
	return seenAs == "" || slices.Contains(tunnel.Status.Addresses, seenAs) || seenAs == tunnel.Spec.NodeIP.IPv4 || seenAs == tunnel.Spec.NodeIP.IPv6
}

func (s *search) full() bool { return s.limit > 0 && len(s.found) > s.limit }

// batchSize is how many connections are read before their pods are asked for.
const batchSize = 20000

func (s *search) ask(ctx context.Context, node string) error {
	var batch []explain.Translation
	senders := map[explain.Packet]explain.Sender{}
	for translation, err := range query.Ask[explain.Translation](ctx, s.agents, v1beta1.QuerySpec{Node: node, Connections: &s.question}) {
		if err != nil {
			s.keep(ctx, batch, senders)
			return err
		}
		if batch = append(batch, translation); len(batch) == batchSize {
			if full := s.keep(ctx, batch, senders); full {
				return nil
			}
			batch = nil
		}
	}
	s.keep(ctx, batch, senders)
	return nil
}

// packetOf leaves out the source port, which has no say in the policy.
func packetOf(t explain.Translation) explain.Packet {
	return explain.Packet{Source: t.Source.Addr(), Destination: t.Destination.Addr(), Protocol: explain.Protocols[t.Protocol], Port: t.Destination.Port()}
}

// keep adds the connections that match, and reports whether that has made enough.
func (s *search) keep(ctx context.Context, batch []explain.Translation, senders map[explain.Packet]explain.Sender) (full bool) {
	s.identify(ctx, batch, senders)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, translation := range batch {
		sender := senders[packetOf(translation)]
		if (s.policy.Name == "" || sender.Policy == s.policy) && (s.namespace == "" || sender.Pod.Namespace == s.namespace) {
			s.found = append(s.found, Connection{sender, translation})
		}
	}
	return s.full()
}

// identify adds a batch's senders to those that are known.
func (s *search) identify(ctx context.Context, batch []explain.Translation, senders map[explain.Packet]explain.Sender) {
	unknown := map[string][]explain.Packet{}
	for _, translation := range batch {
		if _, asked := senders[packetOf(translation)]; !asked && translation.PodNode != "" {
			senders[packetOf(translation)] = explain.Sender{}
			unknown[translation.PodNode] = append(unknown[translation.PodNode], packetOf(translation))
		}
	}
	_ = onEach(slices.Collect(maps.Keys(unknown)), func(node string) error { // Failures are kept in s.mute.
		for packets := range slices.Chunk(unknown[node], v1beta1.MaxSenders) {
			spec := v1beta1.QuerySpec{Node: node}
			for _, packet := range packets {
				spec.Senders = append(spec.Senders, packet.Query())
			}
			answers, err := query.All[explain.Sender](ctx, s.agents, spec)
			s.mu.Lock()
			for i, sender := range answers[:min(len(answers), len(packets))] {
				senders[packets[i]] = sender
			}
			if err != nil {
				s.mute[node] = fmt.Errorf("cannot name the pods of %s: %w", node, err)
			}
			s.mu.Unlock()
			if err != nil {
				break
			}
		}
		return nil
	})
}

func (s *search) describe(p *Page) {
	rows := make([]row, len(s.found))
	for i, c := range s.found {
		gateway := c.Gateway
		if c.FellBack {
			gateway += " (NodeSNAT)"
		}
		rows[i] = cells(orDash(c.Pod.String()), orDash(c.Policy.String()), c.Protocol,
			endpoint(c.Source), endpoint(c.SeenAs), endpoint(c.Destination), gateway, orDash(c.PodNode))
	}
	p.table("POD\tPOLICY\tPROTOCOL\tSOURCE\tSEEN AS\tDESTINATION\tLEAVES\t+POD'S NODE", rows)
}

func endpoint(end netip.AddrPort) string {
	if end.Port() == 0 {
		return end.Addr().String()
	}
	return end.String()
}
