package settings_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/pkg/settings"
)

func TestABadValueNamesItsFlag(t *testing.T) {
	if err := settings.Default().Validate(); err != nil {
		t.Fatal(err)
	}
	for flag, spoil := range map[string]func(*settings.Settings){
		"--packet-mark":         func(s *settings.Settings) { s.PacketMark = 0x3000 },
		"--conntrack-mark":      func(s *settings.Settings) { s.ConntrackMark = s.PacketMark },
		"--first-zone":          func(s *settings.Settings) { s.FirstZone = 45536 },
		"--port-prefix":         func(s *settings.Settings) { s.PortPrefix = "egress-gw" },
		"--nftables-table":      func(s *settings.Settings) { s.Table = "a; flush ruleset" },
		"--first-routing-table": func(s *settings.Settings) { s.FirstTable = 254 },
		"--transit-ipv4":        func(s *settings.Settings) { s.Transit4 = netip.MustParsePrefix("169.254.240.0/25") },
		"--snat-priority":       func(s *settings.Settings) { s.SNATPriority = 100 },
		"--bfd-interval":        func(s *settings.Settings) { s.BFDInterval = 0 },
	} {
		s := settings.Default()
		spoil(&s)
		if err := s.Validate(); err == nil || !strings.HasPrefix(err.Error(), flag+" must be") {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
