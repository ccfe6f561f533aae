// Package examples embeds the example manifests, for the demo and the tests.
package examples

import "embed"

// Files has the manifests.
//
//go:embed *.yaml
var Files embed.FS
