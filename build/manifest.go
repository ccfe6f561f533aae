// Package build holds what installs Outflow.
package build

import _ "embed"

//go:generate ./generate.sh

// Manifest is the plain manifest. The lab runs the programs under its access rules.
//
//go:embed outflow.yaml
var Manifest string
