package forward

import (
	"regexp"
	"slices"
)

// comment marks our rules.
const comment = "outflow: forward to and from the egress bridge"

// chain is another program's chain, reduced to what decides where our rules go.
type chain struct {
	name      string
	role      role
	dropsRest bool // its policy
	rules     []rule
}

type role uint8

const (
	unrelated role = iota
	forwarding
	input
)

// firewalld does not let a packet return from the chain of its zone, which has a final reject of
// its own. The zone's rules are in chains of the same name with a suffix.
var (
	zoneChain = regexp.MustCompile(`^(filter_)?FWD_`)
	zonePart  = regexp.MustCompile(`FWD_policy_|_(pre|log|deny|allow|post)$`)
)

func isZone(name string) bool { return zoneChain.MatchString(name) && !zonePart.MatchString(name) }

type rule struct {
	effect effect
	accept accept // if the effect is ours
	handle uint64 // tells it from the other rules of its chain
	text   string // in iptables
}

type effect uint8

const (
	harmless  effect = iota // it accepts, or passes the packet on
	mayDeny                 // it denies some packets, or hands them to something that might
	deniesAll               // nothing gets past it
	ours
)

// accept is one of our rules: it accepts what comes from, or goes to, links whose name has a prefix.
type accept struct {
	out    bool
	prefix string
}

// wall returns the index of the rule that nothing gets past, or the end if that is the policy.
func (c chain) wall() (index int, exists bool) {
	if i := slices.IndexFunc(c.rules, func(r rule) bool { return r.effect == deniesAll }); i >= 0 {
		return i, true
	}
	return len(c.rules), c.dropsRest
}

// edit is what one chain needs.
type edit struct {
	add    []accept
	before int // an index into the chain's rules, or their number
	delete []rule
}

func (e edit) size() int { return len(e.add) + len(e.delete) }

// plan keeps our rules between the last rule that may deny and the wall. Harmless rules may follow
// ours, so that we do not fight with a program, such as Calico, that wants its accept rule last.
func (c chain) plan(prefix string) edit {
	wall, walled := c.wall()
	e := edit{before: wall}
	if walled && prefix != "" && c.role == forwarding {
		e.add = []accept{{false, prefix}, {true, prefix}}
	}
	lastDeny := -1
	for i, r := range c.rules[:wall] {
		if r.effect == mayDeny {
			lastDeny = i
		}
	}
	for i, r := range c.rules {
		if r.effect != ours {
			continue
		}
		if at := slices.Index(e.add, r.accept); at >= 0 && lastDeny < i && i < wall {
			e.add = slices.Delete(e.add, at, at+1)
		} else {
			e.delete = append(e.delete, r)
		}
	}
	return e
}
