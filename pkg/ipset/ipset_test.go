package ipset_test

import (
	"math"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/pkg/ipset"
)

var poolEntries = []struct {
	text, want string
	size       uint64
}{
	{"192.0.2.1", "192.0.2.1-192.0.2.1", 1},
	{" 192.0.2.150 - 192.0.2.159 ", "192.0.2.150-192.0.2.159", 10},
	{"192.0.2.130/28", "192.0.2.129-192.0.2.142", 14},
	{"192.0.2.130/31", "192.0.2.130-192.0.2.131", 2},
	{"0.0.0.0/0", "0.0.0.1-255.255.255.254", math.MaxUint32 - 1},
	{"2001:DB8:0:0:0:0:0:1/126", "2001:db8::-2001:db8::3", 4},
	{"2001:db8::/64", "2001:db8::-2001:db8::ffff:ffff:ffff:ffff", math.MaxUint32},
	{"1::ffff:ffff:ffff:ffff-1:0:0:1::", "1::ffff:ffff:ffff:ffff-1:0:0:1::", 2},
	{"192.0.2.9-192.0.2.1", "write 192.0.2.1-192.0.2.9", 0},
	{"192.0.2.1-2001:db8::1", "mixes IPv4 and IPv6", 0},
	{"192.0.2.150-159", `"159" is not an IP address`, 0},
	{"fd00:1/126", "is not a CIDR", 0},
	{"fe80::1%eth0", "is not a CIDR", 0},
	{"::ffff:192.0.2.1", "is not a CIDR", 0},
}

func TestParsePoolEntry(t *testing.T) {
	for _, test := range poolEntries {
		r, err := ipset.ParsePoolEntry(test.text)
		if test.size == 0 {
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("%q: got error %v, want %q", test.text, err, test.want)
			}
		} else if err != nil || r.String() != test.want || ipset.Size(r) != test.size {
			t.Errorf("%q: got %v of size %d, %v; want %s of size %d", test.text, r, ipset.Size(r), err, test.want, test.size)
		}
	}
}

func TestFormatMerges(t *testing.T) {
	set, err := ipset.ParsePrefixes([]string{"10.0.1.7/24", "FD00::1"}, []string{"10.0.0.0/24", "10.0.0.9"})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(ipset.Format(set.Prefixes()), " "), "10.0.0.0/23 fd00::1/128"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParsePoolEntry(f *testing.F) {
	for _, test := range poolEntries {
		f.Add(test.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ipset.ParsePoolEntry(text)
		if err != nil {
			return
		}
		if again, err := ipset.ParsePoolEntry(r.String()); !r.IsValid() || ipset.Size(r) == 0 || err == nil && again != r {
			t.Errorf("%q is %v, which reads as %v", text, r, again)
		}
	})
}
