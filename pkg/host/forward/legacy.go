package forward

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// legacyBackend serves one family of iptables-legacy, through its own tools.
type legacyBackend struct {
	tool   string
	tables string // the file that lists the loaded tables

	// For the fingerprint: the socket that reads the table, and offsets in struct ipt_entry.
	domain, level        int
	nextOffset, counters int
}

var legacyBackends = [...]legacyBackend{
	{"iptables-legacy", "/proc/net/ip_tables_names", unix.AF_INET, unix.SOL_IP, 90, 96},
	{"ip6tables-legacy", "/proc/net/ip6_tables_names", unix.AF_INET6, unix.SOL_IPV6, 142, 152},
}

// inUse must be asked first: reading the filter table would create it.
func (b legacyBackend) inUse() bool {
	names, _ := os.ReadFile(b.tables)
	return slices.Contains(strings.Fields(string(names)), "filter")
}

func (b legacyBackend) sync(ctx context.Context, c Config, result *Result) error {
	if !b.inUse() {
		return nil
	}
	saved, err := run(ctx, "", b.tool+"-save", "-t", "filter")
	if errors.Is(err, exec.ErrNotFound) {
		result.Findings = append(result.Findings, fmt.Sprintf("%s is in use and cannot be checked: install it beside the agent", b.tool))
		return nil
	} else if err != nil {
		return err
	}
	var script strings.Builder
	changes := 0
	for _, chain := range parseSaved(saved) {
		if _, walled := chain.wall(); walled && chain.role == input && c.TunnelPort != 0 && !savedNamesPort(saved, c.TunnelPort) {
			result.mayBlockTunnel("chain INPUT of "+b.tool, c.TunnelPort)
		}
		e := chain.plan(c.PortPrefix)
		script.WriteString(e.script(chain))
		changes += e.size()
	}
	if changes == 0 {
		return nil
	}
	if _, err := run(ctx, "*filter\n"+script.String()+"COMMIT\n", b.tool+"-restore", "--noflush", "--wait=5"); err != nil {
		return err
	}
	result.Changes += changes
	return nil
}

// script deletes all our rules and inserts those that stay anew. Deleting by number could hit
// another program's rule, and deleting by text takes the first of two equal rules.
func (e edit) script(c chain) string {
	if e.size() == 0 {
		return ""
	}
	var s strings.Builder
	var accepts []accept
	position := e.before + 1
	for i, r := range c.rules {
		if r.effect != ours {
			continue
		}
		fmt.Fprintf(&s, "-D %s %s\n", c.name, r.text)
		if i < e.before {
			position--
		}
		if !slices.Contains(e.delete, r) {
			accepts = append(accepts, r.accept)
		}
	}
	for i, a := range append(accepts, e.add...) {
		direction := "-i"
		if a.out {
			direction = "-o"
		}
		fmt.Fprintf(&s, "-I %s %d %s %s+ -m comment --comment %q -j ACCEPT\n", c.name, position+i, direction, a.prefix, comment)
	}
	return s.String()
}

func run(ctx context.Context, input, tool string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", tool, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// parseSaved returns the chains that concern us, from the output of iptables-save.
func parseSaved(saved string) []chain {
	var chains []chain
	for line := range strings.Lines(saved) {
		first, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name, declared := strings.CutPrefix(first, ":"); declared {
			c := chain{name: name, role: forwarding, dropsRest: strings.HasPrefix(rest, "DROP")}
			if name == "INPUT" {
				c.role = input
			}
			if name == "INPUT" || name == "FORWARD" || isZone(name) {
				chains = append(chains, c)
			}
		} else if first == "-A" {
			name, text, _ := strings.Cut(rest, " ")
			if i := slices.IndexFunc(chains, func(c chain) bool { return c.name == name }); i >= 0 {
				r := parseSavedRule(text)
				r.handle = uint64(len(chains[i].rules))
				chains[i].rules = append(chains[i].rules, r)
			}
		}
	}
	return chains
}

var (
	savedComment = regexp.MustCompile(`-m comment --comment ("(\\.|[^"\\])*"|\S+)`)
	savedAccept  = regexp.MustCompile(`^-([io]) (\S+)\+ `)
)

func parseSavedRule(text string) rule {
	r := rule{text: text}
	if slices.Contains(savedComment.FindStringSubmatch(text), `"`+comment+`"`) {
		r.effect = ours
		if m := savedAccept.FindStringSubmatch(text); m != nil {
			r.accept = accept{m[1] == "o", m[2]}
		}
		return r
	}
	words := strings.Fields(savedComment.ReplaceAllString(text, ""))
	if i := slices.IndexFunc(words, func(w string) bool { return w == "-j" || w == "-g" }); i >= 0 && i+1 < len(words) {
		if r.effect = effectOfTarget(words[i+1]); r.effect == deniesAll && i > 0 {
			r.effect = mayDeny
		}
	}
	return r
}

// effectOfTarget judges the target of an iptables rule that matches everything.
func effectOfTarget(target string) effect {
	switch target {
	case "DROP", "REJECT":
		return deniesAll
	case "ACCEPT", "MARK", "CONNMARK", "LOG", "NFLOG", "TCPMSS":
		return harmless
	default:
		return mayDeny
	}
}

func savedNamesPort(saved string, port uint16) bool {
	return regexp.MustCompile(fmt.Sprintf(`-p udp .*--dports? (\S*,)?%d\b`, port)).MatchString(saved)
}
