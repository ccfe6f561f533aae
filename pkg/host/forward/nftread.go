package forward

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/internal/notify"
)

// Other programs' rules are read here and not by the nftables library, which leaves out the
// expressions that it does not know. A narrow deny rule would then look like a blanket one.

const (
	nftSubsystem = unix.NFNL_SUBSYS_NFTABLES << 8
	headerLen    = 4 // struct nfgenmsg, which starts with the family
)

// dump lists chains or rules, as far as id is filled in.
func dump(conn *netlink.Conn, kind netlink.HeaderType, id chainID) ([]netlink.Message, error) {
	filter := netlink.NewAttributeEncoder()
	if id.table != "" {
		filter.String(unix.NFTA_RULE_TABLE, id.table)
	}
	if id.name != "" {
		filter.String(unix.NFTA_RULE_CHAIN, id.name)
	}
	attrs, err := filter.Encode()
	if err != nil {
		return nil, err
	}
	request := netlink.Message{
		Header: netlink.Header{Type: nftSubsystem | kind, Flags: netlink.Request | netlink.Dump},
		Data:   append([]byte{byte(id.family), unix.NFNETLINK_V0, 0, 0}, attrs...),
	}
	interrupted := func(m netlink.Message) bool { return m.Header.Flags&netlink.DumpInterrupted != 0 }
	for range 10 {
		if messages, err := conn.Execute(request); !slices.ContainsFunc(messages, interrupted) {
			return messages, err
		}
	}
	return nil, errors.New("the rule set keeps changing while it is read")
}

// number reads a 32-bit attribute.
func number(b []byte, path ...uint16) (n int32, present bool) {
	if value := notify.Attribute(b, path...); len(value) == 4 {
		return int32(binary.BigEndian.Uint32(value)), true
	}
	return 0, false
}

func parseChain(message []byte) (chainID, chain) {
	attrs := message[headerLen:]
	id := chainID{nftables.TableFamily(message[0]), notify.Text(attrs, unix.NFTA_CHAIN_TABLE), notify.Text(attrs, unix.NFTA_CHAIN_NAME)}
	policy, hasPolicy := number(attrs, unix.NFTA_CHAIN_POLICY)
	c := chain{name: id.name, dropsRest: hasPolicy && nftables.ChainPolicy(policy) == nftables.ChainPolicyDrop}
	switch hook, hooked := number(attrs, unix.NFTA_CHAIN_HOOK, unix.NFTA_HOOK_HOOKNUM); {
	case familyNames[id.family] == "":
	case hooked && hook == unix.NF_INET_FORWARD, !hooked && isZone(id.name):
		c.role = forwarding
	case hooked && hook == unix.NF_INET_LOCAL_IN:
		c.role = input
	}
	return id, c
}

func chainOfRule(message []byte) chainID {
	attrs := message[headerLen:]
	return chainID{nftables.TableFamily(message[0]), notify.Text(attrs, unix.NFTA_RULE_TABLE), notify.Text(attrs, unix.NFTA_RULE_CHAIN)}
}

// expressions yields the name and data of each of a rule's expressions.
func expressions(message []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, e := range notify.Attributes(notify.Attribute(message[headerLen:], unix.NFTA_RULE_EXPRESSIONS)) {
			if !yield(notify.Text(e, unix.NFTA_EXPR_NAME), notify.Attribute(e, unix.NFTA_EXPR_DATA)) {
				return
			}
		}
	}
}

func parseRule(message []byte) rule {
	r := rule{handle: binary.BigEndian.Uint64(notify.Attribute(message[headerLen:], unix.NFTA_RULE_HANDLE))}
	// The comment is in the rule's user data, or in a match once iptables has saved and restored it.
	if bytes.Contains(message, []byte(comment+"\x00")) {
		r.effect, r.accept = ours, parseAccept(message)
		return r
	}
	narrowed := false
	for name, data := range expressions(message) {
		switch name {
		case "counter", "log":
		case "match":
			narrowed = narrowed || notify.Text(data, unix.NFTA_MATCH_NAME) != "comment"
		case "reject":
			r.effect = deniesAll
		case "target":
			r.effect = effectOfTarget(notify.Text(data, unix.NFTA_TARGET_NAME))
		case "immediate":
			if code, ok := number(data, unix.NFTA_IMMEDIATE_DATA, unix.NFTA_DATA_VERDICT, unix.NFTA_VERDICT_CODE); ok {
				r.effect = effectOfVerdict(expr.VerdictKind(code))
			}
		case "queue":
			r.effect = mayDeny
		case "lookup":
			if register, ok := number(data, unix.NFTA_LOOKUP_DREG); ok && register == unix.NFT_REG_VERDICT {
				r.effect = mayDeny
			}
			narrowed = true
		default:
			narrowed = true
		}
	}
	if narrowed && r.effect == deniesAll {
		r.effect = mayDeny
	}
	return r
}

func effectOfVerdict(verdict expr.VerdictKind) effect {
	switch verdict {
	case expr.VerdictAccept, expr.VerdictContinue:
		return harmless
	case expr.VerdictDrop:
		return deniesAll
	default:
		return mayDeny
	}
}

func parseAccept(message []byte) (a accept) {
	for name, data := range expressions(message) {
		switch name {
		case "meta":
			key, _ := number(data, unix.NFTA_META_KEY)
			a.out = key == unix.NFT_META_OIFNAME
		case "cmp":
			a.prefix = string(notify.Attribute(data, unix.NFTA_CMP_DATA, unix.NFTA_DATA_VALUE))
		}
	}
	return a
}

// namesPort reports whether a rule compares something with port, natively or in an iptables match.
func namesPort(message []byte, port uint16) bool {
	for name, data := range expressions(message) {
		switch name {
		case "cmp":
			if bytes.Equal(notify.Attribute(data, unix.NFTA_CMP_DATA, unix.NFTA_DATA_VALUE), binary.BigEndian.AppendUint16(nil, port)) {
				return true
			}
		case "match":
			match := notify.Text(data, unix.NFTA_MATCH_NAME)
			if (match == "udp" || match == "multiport") && bytes.Contains(data, binary.NativeEndian.AppendUint16(nil, port)) {
				return true
			}
		}
	}
	return false
}
