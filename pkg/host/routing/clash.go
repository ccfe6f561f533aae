package routing

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Clashes describes other programs' rules that use c's priorities, mark or tables, or that take
// packets before our rules see them.
func (r *Router) Clashes(c Config) ([]string, error) {
	rules, err := listRules()
	if err != nil {
		return nil, err
	}
	var clashes []string
	for _, rule := range rules {
		if why := c.clash(rule); why != "" {
			clashes = append(clashes, fmt.Sprintf("another program's rule %q %s", rule, why))
		}
	}
	return clashes, nil
}

func (c Config) clash(r rule) string {
	matchesAll := !r.narrowed && !r.noDefault && r.iif == "" && r.oif == "" && r.mask == 0
	switch {
	case c.owns(r):
		return ""
	case c.hasTable(r.table):
		return "uses our routing table"
	case r.mark&r.mask&c.Mark != 0:
		return "uses our packet mark"
	case c.hasPriority(r):
		return "has one of our priorities"
	case r.priority < c.Priority && matchesAll && r.table == unix.RT_TABLE_MAIN:
		return "routes every packet before our rules see it"
	}
	return ""
}

func (c Config) hasTable(table int) bool {
	for _, exit := range c.Exits {
		if table == c.Table+exit.Number {
			return true
		}
	}
	return table == c.Table
}
