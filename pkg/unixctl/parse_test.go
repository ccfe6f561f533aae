package unixctl

import "testing"

// What these parsers make of a real switch's output is tested in pkg/agent/inspect and test/e2e.

func FuzzParseConnection(f *testing.F) {
	f.Add("tcp,orig=(src=198.18.1.2,dst=203.0.113.10,sport=1,dport=2),reply=(src=203.0.113.10,dst=192.0.2.130,sport=2,dport=3),zone=4,mark=5")
	f.Add("icmpv6,orig=(src=fd00::2,dst=2001:db8::1,id=1,type=128,code=0),reply=(src=2001:db8::1,dst=2001:db8::2,id=1,type=129,code=0)")
	f.Fuzz(func(t *testing.T, line string) {
		if entry, ok := parseConnection(line); ok != (entry.Original.From.IsValid() && entry.Original.To.IsValid() && entry.Reply.From.IsValid() && entry.Reply.To.IsValid()) {
			t.Errorf("%q gives %+v, %t", line, entry, ok)
		}
	})
}

func FuzzParseTrace(f *testing.F) {
	f.Add(" 0. in_port=1, priority 100, cookie 0x1\n    output:2\n     >> Nonexistent output port\n12. No match.\nDatapath actions: drop\n")
	f.Fuzz(func(t *testing.T, lookups string) {
		for _, lookup := range parseTrace("ours", "bridge(\"ours\")\n"+lookups).Lookups {
			if !lookup.Hit && lookup != (Lookup{Table: lookup.Table}) {
				t.Errorf("a miss has a flow: %+v", lookup)
			}
		}
	})
}
