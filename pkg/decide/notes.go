package decide

import "strings"

// Notes are the annotations that let a restored policy find its gateway and its address before
// its record is back. A tenant can write them, so they count only where the spec could have
// asked for the same: a gateway that is open to it, and a free address of that gateway.
type Notes struct {
	Gateway string
	// Addresses is "ipv4,ipv6", or for a perNamespace policy "namespace=ipv4,ipv6" for each
	// namespace, with spaces between.
	Addresses string
}

// maxNoteLength leaves half of an object's room for annotations to others.
const maxNoteLength = 128 << 10

// hints reads the addresses, by the namespace that they are for.
func (n Notes) hints() map[string]pair {
	if n.Addresses == "" {
		return nil
	}
	hints := map[string]pair{}
	for entry := range strings.FieldsSeq(n.Addresses) {
		namespace, addresses, found := strings.Cut(entry, "=")
		if !found {
			namespace, addresses = "", entry
		}
		hints[namespace], _ = parsePair(strings.Split(addresses, ",")...)
	}
	return hints
}

// notes returns the annotations that a policy should have. The hint of a policy that has no
// address stays, because a restore may still bring its gateway or its namespaces.
func (p *policy) notes() Notes {
	notes := p.Notes
	if !p.namesGateway && p.gateway != nil {
		notes.Gateway = p.gateway.Name
	}
	var entries []string
	length := 0
	for _, claim := range p.claims {
		r := claim.record
		if r == nil || r.pair == p.named || length > maxNoteLength {
			continue
		}
		entry := joinPair(r.Spec.AddressPair, ",")
		if claim.owner.ForNamespace != "" {
			entry = claim.owner.ForNamespace + "=" + entry
		}
		entries = append(entries, entry)
		length += len(entry) + 1
	}
	if entries != nil {
		notes.Addresses = strings.Join(entries, " ")
	}
	return notes
}
