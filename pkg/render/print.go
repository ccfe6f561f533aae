package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/outflow-io/outflow/pkg/cli"
	of "github.com/outflow-io/outflow/pkg/openflow"
)

const rawNFTables = "nftables"

// RawKinds are the parts of a result that a tool can load as they are.
var RawKinds = append(slices.Clone(cli.RawKinds), rawNFTables)

// Print writes the result, or with raw one of RawKinds. Lines are not aligned, so that a diff shows
// only what has changed.
func (r *Result) Print(out cli.Output, raw string) error {
	for _, note := range r.Notes {
		out.Note("note: %s", note)
	}
	for _, warning := range r.Warnings {
		out.Note("warning: %s", warning)
	}
	return cli.Print(out, r, func(p *cli.Page) {
		switch raw {
		case "":
			r.describe(p)
		case rawNFTables:
			lines(p, r.NFTables)
		default:
			p.Raw(r.Entries, raw)
		}
	})
}

func (r *Result) describe(p *cli.Page) {
	last := ""
	section := func(title string) {
		if title != last {
			p.Gap()
			p.Line("# " + title)
		}
		last = title
	}
	section("bridge of " + r.Node)
	lines(p, r.Bridge)
	for _, entry := range r.Entries {
		if entry.Kind == of.FlowKind.String() {
			section(fmt.Sprintf("table %d, %s", entry.Table, entry.TableName))
		} else {
			section(entry.Kind + "s")
		}
		p.Line(entry.Text + "  # " + entry.Owner)
	}
	section(rawNFTables)
	lines(p, r.NFTables)
	section("routing")
	lines(p, r.Routing)
}

func lines(p *cli.Page, text string) {
	for line := range strings.Lines(text) {
		p.Line(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
}
