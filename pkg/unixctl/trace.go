package unixctl

import (
	"context"
	"regexp"
	"strconv"
	"strings"
)

// Trace is the way of a packet through one bridge, as ofproto/trace tells it.
type Trace struct {
	Lookups []Lookup
	// Actions are all that ran, in order.
	Actions []string
	// Warnings are what the switch objected to, such as a port that does not exist.
	Warnings []string
	// Dropped is true if the datapath would do nothing with the packet in the end.
	Dropped bool
}

// Lookup is one visit to a table.
type Lookup struct {
	Table uint8
	// Hit is false if no flow matched.
	Hit      bool
	Match    string
	Priority uint16
	Cookie   uint64
}

// Trace asks what the bridge would do with a new connection, given as a match. It sends no packet.
func (s Switch) Trace(ctx context.Context, bridge, packet string) (Trace, error) {
	output, err := s.Call(ctx, "ofproto/trace", bridge, packet)
	return parseTrace(bridge, output), err
}

var (
	lookupLine = regexp.MustCompile(`^(\d{1,3})\. (.*)$`)
	flowHit    = regexp.MustCompile(`^(?:(.*), )?priority (\d+)(?:, cookie 0x([0-9a-f]+))?$`)
)

// parseTrace leaves out other bridges, through which a userspace tunnel leads.
func parseTrace(bridge, output string) (t Trace) {
	ours := false
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if actions, ok := strings.CutPrefix(line, "Datapath actions: "); ok {
			t.Dropped = actions == "drop"
		}
		switch {
		case strings.HasPrefix(line, `bridge("`):
			ours = line == `bridge("`+bridge+`")`
		case strings.HasPrefix(line, "Final flow:"):
			ours = false
		case strings.HasPrefix(line, ">>"):
			t.Warnings = append(t.Warnings, strings.Trim(line, "<> "))
		case !ours || line == "" || line[0] == '-':
		case lookupLine.MatchString(line):
			t.Lookups = append(t.Lookups, parseLookup(line))
		default:
			t.Actions = append(t.Actions, line)
		}
	}
	return t
}

// parseLookup ignores the errors of numbers, since the patterns admit only digits.
func parseLookup(line string) Lookup {
	head := lookupLine.FindStringSubmatch(line)
	table, _ := strconv.ParseUint(head[1], 10, 8)
	flow := flowHit.FindStringSubmatch(head[2])
	if flow == nil {
		return Lookup{Table: uint8(table)}
	}
	priority, _ := strconv.ParseUint(flow[2], 10, 16)
	cookie, _ := strconv.ParseUint(flow[3], 16, 64)
	return Lookup{uint8(table), true, flow[1], uint16(priority), cookie}
}

// Last returns what stands between prefix and suffix in the last action that has both.
func (t Trace) Last(prefix, suffix string) (value string) {
	for _, action := range t.Actions {
		if rest, ok := strings.CutPrefix(action, prefix); ok && strings.HasSuffix(rest, suffix) {
			value = strings.TrimSuffix(rest, suffix)
		}
	}
	return value
}
