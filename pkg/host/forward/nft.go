package forward

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/internal/notify"
)

// nftBackend serves nftables, which includes iptables-nft: our rules are ones that it can read.
type nftBackend struct {
	watched sync.Map // of chainID
}

type chainID struct {
	family      nftables.TableFamily
	table, name string
}

var familyNames = map[nftables.TableFamily]string{
	nftables.TableFamilyIPv4: "ip", nftables.TableFamilyIPv6: "ip6", nftables.TableFamilyINet: "inet",
}

func (id chainID) String() string {
	return fmt.Sprintf("chain %s of table %s %s", id.name, familyNames[id.family], id.table)
}

func (b *nftBackend) watch(changed func()) (stop func(), err error) {
	return notify.Watch(unix.NETLINK_NETFILTER, []int{unix.NFNLGRP_NFTABLES}, func(m syscall.NetlinkMessage) bool {
		switch m.Header.Type &^ nftSubsystem {
		case unix.NFT_MSG_NEWCHAIN, unix.NFT_MSG_DELCHAIN:
			_, c := parseChain(m.Data)
			return c.role != unrelated
		case unix.NFT_MSG_NEWRULE, unix.NFT_MSG_DELRULE:
			_, watched := b.watched.Load(chainOfRule(m.Data))
			return watched
		}
		return false
	}, changed)
}

func (b *nftBackend) sync(c Config, result *Result) error {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return fmt.Errorf("read nftables: %w", err)
	}
	defer conn.Close()
	chains, err := dump(conn, unix.NFT_MSG_GETCHAIN, chainID{})
	if err != nil {
		return fmt.Errorf("list nftables chains: %w", err)
	}
	var errs []error
	for _, m := range chains {
		if id, chain := parseChain(m.Data); chain.role != unrelated {
			b.watched.Store(id, true)
			if err := syncChain(conn, id, chain, c, result); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", id, err))
			}
		}
	}
	return errors.Join(errs...)
}

func syncChain(conn *netlink.Conn, id chainID, chain chain, c Config, result *Result) error {
	rules, err := dump(conn, unix.NFT_MSG_GETRULE, id)
	if err != nil {
		return err
	}
	for _, m := range rules {
		chain.rules = append(chain.rules, parseRule(m.Data))
	}
	if _, walled := chain.wall(); walled && chain.role == input && c.TunnelPort != 0 {
		all, err := dump(conn, unix.NFT_MSG_GETRULE, chainID{family: id.family, table: id.table})
		if err == nil && !slices.ContainsFunc(all, func(m netlink.Message) bool { return namesPort(m.Data, c.TunnelPort) }) {
			result.mayBlockTunnel(id.String(), c.TunnelPort)
		}
		return err
	}
	e := chain.plan(c.PortPrefix)
	if e.size() == 0 {
		return nil
	}
	switch err := commit(id, chain, e); {
	case errors.Is(err, unix.EPERM): // we could read the table, so it is not for want of rights
		result.Faults = append(result.Faults, fmt.Sprintf("%s denies forwarding, and its owner has locked the table: "+
			"have it unlocked (for firewalld, set NftablesTableOwner=no in firewalld.conf and restart it)", id))
	case err != nil:
		return err
	default:
		result.Changes += e.size()
	}
	return nil
}

func commit(id chainID, c chain, e edit) error {
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	table := &nftables.Table{Family: id.family, Name: id.table}
	target := &nftables.Chain{Table: table, Name: id.name}
	for _, a := range e.add {
		key := expr.MetaKeyIIFNAME
		if a.out {
			key = expr.MetaKeyOIFNAME
		}
		r := &nftables.Rule{
			Table: table, Chain: target, UserData: userdata.AppendString(nil, userdata.TypeComment, comment),
			Exprs: []expr.Any{
				&expr.Meta{Key: key, Register: 1},
				&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte(a.prefix)}, // with no NUL, a prefix
				&expr.Counter{},
				&expr.Verdict{Kind: expr.VerdictAccept},
			},
		}
		if e.before == len(c.rules) {
			conn.AddRule(r)
		} else {
			r.Position = c.rules[e.before].handle
			conn.InsertRule(r)
		}
	}
	for _, r := range e.delete {
		if err := conn.DelRule(&nftables.Rule{Table: table, Chain: target, Handle: r.handle}); err != nil {
			return err
		}
	}
	return conn.Flush()
}
