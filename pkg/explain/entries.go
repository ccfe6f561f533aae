package explain

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
)

// Entry is a flow, group or meter, labelled with its owner.
type Entry struct {
	// Kind is "flow", "group" or "meter".
	Kind  string `json:"kind"`
	Owner string `json:"owner"`
	// Text is in the syntax of ovs-ofctl.
	Text string `json:"text"`

	// Only a flow has these.
	Table     of.Table `json:"table"`
	TableName string   `json:"tableName,omitempty"`
	Priority  uint16   `json:"priority"`
	Cookie    string   `json:"cookie,omitempty"`
	Match     string   `json:"match,omitempty"`
	Actions   string   `json:"actions,omitempty"`

	// A group has no counters, and only a meter drops.
	Packets uint64 `json:"packets"`
	Bytes   uint64 `json:"bytes"`
	Dropped uint64 `json:"dropped,omitempty"`
}

// TableName names a table, even one that is not ours.
func TableName(table of.Table) string {
	return cmp.Or(flows.TableNames[table], strconv.Itoa(int(table)))
}

// Owner returns the part that a cookie stands for, or nil. Pods of one class share their cookie,
// so it takes the flow's match too.
func (p *Plan) Owner(cookie uint64, match string) plan.Part {
	key := flows.KeyOf(cookie)
	if key.Kind == plan.SourcePart {
		_, text, _ := strings.Cut(match, "_src=")
		key.ID = 0
		key.Addr, _ = netip.ParseAddr(text) // Without an address it is nobody's.
	}
	return p.parts[key]
}

// Selection is a set of parts. The nil Selection has them all, and what belongs to none.
type Selection map[plan.Key]bool

func (s Selection) has(part plan.Part) bool { return s == nil || part != nil && s[part.Key()] }

// And returns what is in both.
func (s Selection) And(other Selection) Selection {
	if s == nil {
		return other
	}
	both := Selection{}
	for key := range s {
		if other[key] {
			both[key] = true
		}
	}
	return both
}

// Selected yields the parts of a selection.
func (p *Plan) Selected(s Selection) iter.Seq[plan.Part] {
	return func(yield func(plan.Part) bool) {
		for key, part := range p.parts {
			if s[key] && !yield(part) {
				return
			}
		}
	}
}

// Sort puts flows in the order in which a packet meets them.
func Sort(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Match, b.Match))
	})
}

// Flows labels the selected flows.
func (p *Plan) Flows(found []of.FlowStats, selection Selection) (entries []Entry) {
	for _, flow := range found {
		// Printing is most of the work, so the match and the actions are cut from the whole.
		text := flow.String()
		head, actions, _ := strings.Cut(text, " actions=")
		_, head, _ = strings.Cut(head, "priority=")
		_, match, _ := strings.Cut(head, ",")
		if owner := p.Owner(flow.Cookie, match); selection.has(owner) {
			entries = append(entries, Entry{
				Kind: of.FlowKind.String(), Owner: p.Label(owner), Text: text,
				Table: flow.Table, TableName: TableName(flow.Table), Priority: flow.Priority,
				Cookie: "0x" + strconv.FormatUint(flow.Cookie, 16), Match: match, Actions: actions,
				Packets: flow.Packets, Bytes: flow.Bytes,
			})
		}
	}
	return entries
}

// Groups labels the selected groups. One comes after those that it uses, as add-groups needs them.
func (p *Plan) Groups(found []of.Group, selection Selection) (entries []Entry) {
	owners := map[of.GroupID]plan.Part{}
	for key, part := range p.parts {
		if key.Kind == plan.NodePart || key.Kind == plan.ExitPart || key.Kind == plan.AddressPart {
			for _, group := range flows.Render(p.Settings, part).Groups {
				if other := owners[group.ID]; other == nil || key.Compare(other.Key()) < 0 { // Gateways can share a pod.
					owners[group.ID] = part
				}
			}
		}
	}
	// The layout gives a group a lower id than those that it uses.
	for _, group := range slices.SortedFunc(slices.Values(found), func(a, b of.Group) int { return cmp.Compare(b.ID, a.ID) }) {
		if owner := owners[group.ID]; selection.has(owner) {
			entries = append(entries, Entry{Kind: of.GroupKind.String(), Owner: p.Label(owner), Text: group.String()})
		}
	}
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Text == b.Text })
}

// Meters labels the selected meters.
func (p *Plan) Meters(found []of.Meter, counters []of.MeterStats, selection Selection) (entries []Entry) {
	counted := map[of.MeterID]of.MeterStats{}
	for _, stats := range counters {
		counted[stats.ID] = stats
	}
	for _, meter := range slices.SortedFunc(slices.Values(found), func(a, b of.Meter) int { return cmp.Compare(a.ID, b.ID) }) {
		if owner, stats := p.parts[plan.Key{Kind: plan.LimitPart, ID: uint32(meter.ID)}], counted[meter.ID]; selection.has(owner) {
			entries = append(entries, Entry{
				Kind: of.MeterKind.String(), Owner: p.Label(owner), Text: meter.String(),
				Packets: stats.Packets, Bytes: stats.Bytes, Dropped: stats.DroppedPackets,
			})
		}
	}
	return entries
}

// Entries renders the whole plan: what the bridge should hold.
func (p *Plan) Entries() []Entry {
	var program of.Program
	for _, part := range p.parts {
		program.Append(flows.Render(p.Settings, part))
	}
	stats := make([]of.FlowStats, len(program.Flows))
	for i, flow := range program.Flows {
		stats[i].Flow = flow
	}
	labelled := p.Flows(stats, nil)
	Sort(labelled)
	return slices.Concat(p.Meters(program.Meters, nil, nil), p.Groups(program.Groups, nil), labelled)
}

// OfPod selects a pod's addresses, and the classes, policies and addresses that they lead to.
func (p *Plan) OfPod(name plan.Name) Selection {
	s := Selection{}
	for source := range All[*plan.Source](p) {
		class := p.Class(source.Class)
		if source.Pod != name || class == nil {
			continue
		}
		s[source.Key()], s[class.Key()] = true, true
		for _, member := range class.Members {
			policy := p.Policy(member.ID)
			s[policy.Key()], s[plan.Key{Kind: plan.LimitPart, ID: uint32(policy.ID)}] = true, true
			if binding := policy.Binding(class.ID, plan.FamilyOf(source.Addr)); binding != nil {
				s.addAddress(p.Address(binding.Address))
			}
		}
	}
	if link := First(p, func(link *plan.Link) bool { return link.Pod == name }); link != nil {
		s[link.Key()] = true
	}
	return s
}

// OfPolicy selects a policy, with its pods and its addresses.
func (p *Plan) OfPolicy(name plan.Name) Selection {
	s := Selection{}
	for key, part := range p.parts {
		switch part := part.(type) {
		case *plan.Policy:
			s[key] = part.Name == name
		case *plan.Limit:
			s[key] = part.Policy == name
		case *plan.Class:
			s[key] = slices.ContainsFunc(part.Members, func(member plan.Member) bool { return member.Name == name })
		case *plan.Address:
			if slices.ContainsFunc(p.records[part.Name].Owners, func(owner v1beta1.Owner) bool { return nameOf(owner) == name }) {
				s.addAddress(part)
			}
		}
	}
	for source := range All[*plan.Source](p) {
		s[source.Key()] = s[plan.Key{Kind: plan.ClassPart, ID: uint32(source.Class)}]
	}
	return s
}

// OfAddress selects an egress address.
func (p *Plan) OfAddress(addr netip.Addr) Selection {
	s := Selection{}
	for address := range All[*plan.Address](p) {
		if slices.Contains(address.Addrs, addr) {
			s.addAddress(address)
		}
	}
	return s
}

func (s Selection) addAddress(address *plan.Address) {
	if address == nil {
		return
	}
	s[address.Key()], s[plan.Key{Kind: plan.ExitPart, ID: uint32(address.Exit)}] = true, true
	for _, hop := range address.Hops {
		s[plan.Key{Kind: plan.ExitPart, ID: uint32(hop.Exit)}], s[plan.Key{Kind: plan.LinkPart, ID: uint32(hop.ID)}] = true, true
	}
}
