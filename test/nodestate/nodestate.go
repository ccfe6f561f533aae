// Package nodestate describes all that Outflow could leave behind on a node, to compare before and after.
package nodestate

import "strings"

// Script returns a shell script that prints a node's links, addresses, routes, rules, firewall and
// sysctls, and the checksums of the files in some directories.
func Script(dirs ...string) string {
	return `set -e
		ip -o link; ip -o address; ip neighbour show nud permanent; ip neighbour show proxy
		for family in -4 -6; do ip $family rule; ip $family route show table all; done
		nft -s list ruleset 2>/dev/null
		(cd /proc/sys/net; grep -rs '' ipv4/conf ipv6/conf ipv4/ip_forward netfilter/nf_conntrack_tcp* || true) | sort
		find ` + strings.Join(dirs, " ") + ` -type f 2>/dev/null | sort | xargs -r cksum`
}
