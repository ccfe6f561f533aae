// Package marks finds other programs' firewall rules that set or test a bit of the packet mark or
// the conntrack mark.
package marks

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/internal/notify"
)

// Bits are bits of the two marks.
type Bits struct{ Packet, Conntrack uint32 }

// Use is a chain that uses some of the bits asked for.
type Use struct {
	Chain string
	Bits
}

// Users reads every rule of nftables and of iptables-legacy, except those of one table.
func Users(ctx context.Context, of Bits, ownTable string) ([]Use, error) {
	var uses []Use
	note := func(chain string, used Bits) {
		use := Use{chain, Bits{used.Packet & of.Packet, used.Conntrack & of.Conntrack}}
		if use.Bits != (Bits{}) && !slices.Contains(uses, use) {
			uses = append(uses, use)
		}
	}
	if err := readNFTables(ownTable, note); err != nil {
		return nil, fmt.Errorf("read nftables: %w", err)
	}
	for tool, tables := range map[string]string{"iptables-legacy": "ip_tables_names", "ip6tables-legacy": "ip6_tables_names"} {
		if loaded, _ := os.ReadFile("/proc/thread-self/net/" + tables); len(loaded) == 0 {
			continue
		}
		saved, err := exec.CommandContext(ctx, tool+"-save").Output()
		if err != nil {
			return nil, fmt.Errorf("%s-save: %w", tool, err)
		}
		readSaved(tool, string(saved), note)
	}
	slices.SortFunc(uses, func(a, b Use) int { return strings.Compare(a.Chain, b.Chain) })
	return uses, nil
}

// readNFTables decodes one rule at a time, as kube-proxy can have a hundred thousand.
func readNFTables(ownTable string, note func(string, Bits)) error {
	request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_GETRULE, unix.NLM_F_DUMP)
	request.AddData(&nl.Nfgenmsg{Version: nl.NFNETLINK_V0})
	err := request.ExecuteIter(unix.NETLINK_NETFILTER, 0, func(message []byte) bool {
		rule := message[nl.SizeofNfgenmsg:]
		if table := notify.Text(rule, unix.NFTA_RULE_TABLE); table != ownTable {
			note(fmt.Sprintf("chain %s of table %s", notify.Text(rule, unix.NFTA_RULE_CHAIN), table), usedBy(rule))
		}
		return true
	})
	if err == nl.ErrDumpInterrupted { //nolint:errorlint // It is returned bare, after the whole dump.
		return nil
	}
	return err
}

// usedBy follows the one register that nft and iptables-nft use for marks.
func usedBy(rule []byte) (used Bits) {
	var loaded *uint32  // the field of used for the mark that the register holds
	var constant uint32 // the bits that have been put into it
	for _, e := range notify.Attributes(notify.Attribute(rule, unix.NFTA_RULE_EXPRESSIONS)) {
		data := notify.Attribute(e, unix.NFTA_EXPR_DATA)
		access := func(mark *uint32, key, markKey, source uint16) {
			isMark := slices.Equal(notify.Attribute(data, key), binary.BigEndian.AppendUint32(nil, uint32(markKey)))
			if loaded = nil; isMark && notify.Attribute(data, source) != nil {
				*mark |= constant
			} else if constant = 0; isMark {
				loaded = mark
			}
		}
		switch name := notify.Text(e, unix.NFTA_EXPR_NAME); name {
		case "meta":
			access(&used.Packet, unix.NFTA_META_KEY, unix.NFT_META_MARK, unix.NFTA_META_SREG)
		case "ct":
			access(&used.Conntrack, unix.NFTA_CT_KEY, unix.NFT_CT_MARK, unix.NFTA_CT_SREG)
		case "immediate":
			loaded, constant = nil, word(data, unix.NFTA_IMMEDIATE_DATA, unix.NFTA_DATA_VALUE)
		case "bitwise":
			constant |= word(data, unix.NFTA_BITWISE_XOR, unix.NFTA_DATA_VALUE)
			if mask := word(data, unix.NFTA_BITWISE_MASK, unix.NFTA_DATA_VALUE); mask&(mask-1) == 0 && loaded != nil {
				*loaded |= mask
			}
		case "cmp":
			if loaded != nil {
				*loaded |= word(data, unix.NFTA_CMP_DATA, unix.NFTA_DATA_VALUE)
			}
		case "match", "target":
			// All four extensions start with the value. Matches and targets number their attributes alike.
			used.add(notify.Text(data, unix.NFTA_MATCH_NAME), word(data, unix.NFTA_MATCH_INFO))
		default:
			loaded, constant = nil, 0
		}
	}
	return used
}

func (b *Bits) add(extension string, value uint32) {
	switch strings.ToLower(extension) {
	case "mark":
		b.Packet |= value
	case "connmark":
		b.Conntrack |= value
	}
}

func word(data []byte, path ...uint16) uint32 {
	if value := notify.Attribute(data, path...); len(value) >= 4 {
		return binary.NativeEndian.Uint32(value)
	}
	return 0
}

var savedMark = regexp.MustCompile(`-[mj] (?i:((?:conn)?mark)) (?:! )?--(?:mark|set-xmark) 0x([0-9a-f]{1,8})`)

func readSaved(tool, saved string, note func(string, Bits)) {
	for line := range strings.Lines(saved) {
		for _, match := range savedMark.FindAllStringSubmatch(line, -1) {
			var used Bits
			value, _ := strconv.ParseUint(match[2], 16, 32) // The pattern admits nothing else.
			used.add(match[1], uint32(value))
			note(fmt.Sprintf("chain %s of %s", strings.Fields(line)[1], tool), used)
		}
	}
}
