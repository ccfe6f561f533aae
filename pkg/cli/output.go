package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// Format is the value of --output.
type Format string

// The formats.
const (
	Table Format = ""
	Wide  Format = "wide"
	JSON  Format = "json"
	YAML  Format = "yaml"
)

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	if *f = Format(strings.ToLower(text)); !slices.Contains([]Format{Table, Wide, JSON, YAML}, *f) {
		return fmt.Errorf("use %s, %s or %s", JSON, YAML, Wide)
	}
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Output is where a command writes: the answer to Out, and remarks on it to Err.
type Output struct {
	Out, Err io.Writer
	Format   Format
	// Terminal is true if Out is one, and Colour if it should have colours too.
	Terminal, Colour bool
}

// Note remarks on an answer.
func (o Output) Note(format string, args ...any) {
	fmt.Fprintln(o.Err, printable(fmt.Sprintf(format, args...)))
}

func mayNotList(resources []string) string {
	return "you may not list " + strings.Join(resources, ", ")
}

// Print writes a value as JSON or YAML, or else has it described for people.
func Print[T any](o Output, value T, describe func(*Page)) error {
	switch o.Format {
	case JSON:
		encoder := json.NewEncoder(o.Out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case YAML:
		text, err := yaml.Marshal(value)
		if err == nil {
			_, err = o.Out.Write(text)
		}
		return err
	default:
		page := &Page{out: bufio.NewWriter(o.Out), Wide: o.Format == Wide, colour: o.Colour}
		describe(page)
		return page.out.Flush()
	}
}

// Page is text for people.
type Page struct {
	Wide bool

	out           *bufio.Writer
	colour, begun bool
}

// tone is an ANSI colour.
type tone string

const (
	plain tone = ""
	bold  tone = "1"
	bad   tone = "31"
	good  tone = "32"
	doubt tone = "33"
)

// row is a line of a table. One cell of it can have a colour.
type row struct {
	cells  []string
	tone   tone
	column int
}

func cells(texts ...string) row { return row{cells: texts} }

func (r row) in(t tone, column int) row { return row{r.cells, t, column} }

// printable keeps names and messages, which others wrote, from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

func (p *Page) paint(t tone, text string) string {
	if t == plain || !p.colour {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}

// Line writes one line.
func (p *Page) Line(text string) { p.line(plain, text) }

func (p *Page) line(t tone, text string) {
	p.begun = true
	fmt.Fprintln(p.out, p.paint(t, printable(text)))
}

// Gap separates what follows from what went before.
func (p *Page) Gap() {
	if p.begun {
		fmt.Fprintln(p.out)
	}
}

// maxPadding keeps one long cell from pushing every row apart.
const maxPadding = 64

// table writes rows under tab-separated headings, if there are any rows. A heading that starts
// with + is of a column for wide output.
func (p *Page) table(headings string, rows []row) {
	if len(rows) == 0 {
		return
	}
	var head row
	var shown []int
	for i, heading := range strings.Split(headings, "\t") {
		name, wide := strings.CutPrefix(heading, "+")
		if head.cells = append(head.cells, name); p.Wide || !wide {
			shown = append(shown, i)
		}
	}
	if strings.TrimSpace(headings) != "" {
		rows = append([]row{head.in(bold, -1)}, rows...)
	}
	widths := make([]int, len(head.cells))
	for _, r := range rows {
		for i, cell := range r.cells {
			widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), maxPadding))
		}
	}
	p.Gap()
	p.begun = true
	for _, r := range rows {
		var line strings.Builder
		for _, i := range shown {
			cell := printable(r.cells[i])
			padding := strings.Repeat(" ", 2+max(widths[i]-utf8.RuneCountInString(cell), 0))
			if r.column == i || r.column < 0 {
				cell = p.paint(r.tone, cell)
			}
			line.WriteString(cell + padding)
		}
		fmt.Fprintln(p.out, strings.TrimRight(line.String(), " "))
	}
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}

// some lists the first few of many, unless the page is wide.
func (p *Page) some(names []string) string {
	const few = 3
	if p.Wide || len(names) <= few {
		return orDash(strings.Join(names, ","))
	}
	return fmt.Sprintf("%s,+%d more", strings.Join(names[:few-1], ","), len(names)-few+1)
}
