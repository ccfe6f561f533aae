package openflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Match selects the packets that satisfy all of its terms. Their order does
// not matter, and terms on one field combine if they agree.
type Match []Term

const matchTypeOXM = 1

var (
	errInvalidTerm = errors.New("invalid address, prefix or protocol")
	// The switch accepts such a match, but leaves both fields out when it reports it.
	errNoCTProto = errors.New("a connection's tuple needs ct_nw_proto, and not zero")
)

// Canonical returns the one form that all equivalent matches share: sorted, with
// one term per field, implied terms spelled out and empty ones dropped. It
// fails if terms are invalid or contradict each other.
func (m Match) Canonical() (Match, error) { return m.appendCanonical(nil) }

// appendCanonical builds the canonical form in the capacity of an empty match.
func (m Match) appendCanonical(out Match) (Match, error) {
	var err error
	for _, t := range m {
		if t.field == noField && t.unknown == "" {
			return nil, errInvalidTerm
		}
		if implied := fields[t.field].implies; implied.field != noField {
			if out, err = out.insert(exact(implied.field, word{low: implied.value})); err != nil {
				return nil, err
			}
		}
		if t.mask != (word{}) {
			if out, err = out.insert(t); err != nil {
				return nil, err
			}
		}
	}
	if proto := out.term(ctProto); proto.value.low == 0 && (proto.field != noField || out.term(ctDstPort).field != noField) {
		return nil, errNoCTProto
	}
	for _, t := range m {
		if t.unknown != "" {
			out = append(out, t)
		}
	}
	return out, nil
}

// insert adds a term to a sorted match.
func (m Match) insert(t Term) (Match, error) {
	i := 0
	for i < len(m) && m[i].field < t.field {
		i++
	}
	if i == len(m) || m[i].field != t.field {
		return slices.Insert(m, i, t), nil
	}
	held := m[i]
	if held.value.and(t.mask) != t.value.and(held.mask) {
		return nil, fmt.Errorf("%v contradicts %v", t, held)
	}
	m[i].value, m[i].mask = held.value.or(t.value), held.mask.or(t.mask)
	if t.field == ipFrag && m[i].mask == ones(2) {
		m[i] = exact(ipFrag, m[i].value) // the field has only those two bits
	}
	return m, nil
}

// term returns the first term on a field, or the zero Term.
func (m Match) term(id fieldID) Term {
	for _, t := range m {
		if t.field == id {
			return t
		}
	}
	return Term{}
}

// shorthands are ovs-ofctl's names for an Ethernet type with an IP protocol.
var shorthands = map[[2]Term]string{
	{ARP}: "arp", {IPv4}: "ip", {IPv6}: "ipv6",
	{IPv4, protocolTerm(ICMP)}: "icmp", {IPv6, protocolTerm(ICMPv6)}: "icmp6",
	{IPv4, protocolTerm(TCP)}: "tcp", {IPv6, protocolTerm(TCP)}: "tcp6",
	{IPv4, protocolTerm(UDP)}: "udp", {IPv6, protocolTerm(UDP)}: "udp6",
	{IPv4, protocolTerm(SCTP)}: "sctp", {IPv6, protocolTerm(SCTP)}: "sctp6",
}

func protocolTerm(p Protocol) Term { return masked(ipProto, uint64(p), 0xff) }

func (m Match) String() string {
	if canonical, err := m.Canonical(); err == nil {
		m = canonical
	}
	var words []string
	for i := 0; i < len(m); i++ {
		if i+1 < len(m) && shorthands[[2]Term{m[i], m[i+1]}] != "" {
			words = append(words, shorthands[[2]Term{m[i], m[i+1]}])
			i++
		} else if name := shorthands[[2]Term{m[i]}]; name != "" {
			words = append(words, name)
		} else {
			words = append(words, m[i].String())
		}
	}
	return strings.Join(words, ",")
}

func (m Match) encode(e *encoder) {
	var room [12]Term
	canonical, err := m.appendCanonical(room[:0])
	e.fail(err)
	start := e.begin(matchTypeOXM)
	for _, t := range canonical {
		if t.unknown != "" {
			e.raw(t.unknown)
		} else {
			t.encode(e)
		}
	}
	e.end(start)
}

// decodeMatch returns the terms in the order of the wire.
func decodeMatch(c *cursor) Match {
	var m Match
	_, terms := c.tlv()
	for terms.more() {
		m = decodeTerm(&terms, m)
	}
	c.fail(terms.err)
	return m
}

// canonicalizeMatch copies a match that the switch sent, in the form that
// encode gives it. One with unknown fields is copied as it is: what those
// require and exclude is unknown too, and the switch must recognise it again.
func canonicalizeMatch(c *cursor, e *encoder) {
	start, length := *c, len(e.buf)
	m := decodeMatch(c)
	m.encode(e)
	if e.err != nil || m.term(noField).unknown != "" {
		e.buf, e.err = e.buf[:length], nil
		e.raw(c.since(start))
	}
}
