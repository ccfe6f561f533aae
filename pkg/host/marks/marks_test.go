package marks_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/pkg/host/marks"
	"github.com/outflow-io/outflow/test/nettest"
)

func TestUsers(t *testing.T) {
	if !nettest.Isolate(t, "nft", "iptables-nft", "iptables-legacy") {
		return
	}
	nettest.Sh(t, `nft -f - <<END
		table inet outflow { chain own { meta mark set meta mark or 0x1000; }; }
		table inet other {
			chain sets { meta mark set 0x1001; }
			chain ors { ct mark set ct mark or 0x01000000; }
			chain tests { meta mark and 0x1000 != 0 drop; }
			chain compares { meta mark and 0xff00 == 0x1100 drop; }
			chain harmless { meta mark and 0x4000 != 0 meta mark set meta mark xor 0x4000; meta skuid 4096 drop; ct mark set 0x1000; meta mark set ct mark; }
		}
END
		for tool in iptables-nft iptables-legacy; do
			$tool -A OUTPUT -j MARK --set-xmark 0x1000/0x1000
			$tool -A INPUT -m connmark --mark 0x01000000/0x01000000
			$tool -A FORWARD -m mark --mark 0x4000/0x4000 -j MARK --set-xmark 0/0x4000
		done`)
	uses, err := marks.Users(t.Context(), marks.Bits{Packet: 0x1000, Conntrack: 0x01000000}, "outflow")
	var got []string
	for _, use := range uses {
		got = append(got, fmt.Sprintf("%s: %x %x", use.Chain, use.Packet, use.Conntrack))
	}
	want := []string{
		"chain INPUT of iptables-legacy: 0 1000000", "chain INPUT of table filter: 0 1000000",
		"chain OUTPUT of iptables-legacy: 1000 0", "chain OUTPUT of table filter: 1000 0",
		"chain compares of table other: 1000 0", "chain ors of table other: 0 1000000",
		"chain sets of table other: 1000 0", "chain tests of table other: 1000 0",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
