package nettest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var elementList = regexp.MustCompile(`(?s)elements = \{ (.*?) \}`)

// SortedTable splits nft's listing of one table into its sets and chains, in an order that does
// not depend on the table's name or history.
func SortedTable(listing string) []string {
	listing = elementList.ReplaceAllStringFunc(listing, func(list string) string {
		members := strings.Split(strings.Join(strings.Fields(elementList.FindStringSubmatch(list)[1]), " "), ", ")
		return fmt.Sprint(slices.Sorted(slices.Values(members)))
	})
	_, body, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(listing), "}"), "\n")
	return slices.Sorted(strings.SplitSeq(strings.TrimRight(body, "\n"), "\n\n"))
}
