// Package bench measures Outflow against its targets. `make bench` runs it, and
// docs/performance.md has the method and the figures.
//
// Each benchmark runs once, takes its own samples and prints a Markdown table. A missed target is
// printed, and fails nothing.
package bench
