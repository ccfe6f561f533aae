package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/pkg/cli"
)

// version is set by the linker in a release.
var version string

// programVersion falls back on what the Go toolchain has recorded.
func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

func versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Long:    "Print this program's version. The agents' versions are in the output of doctor -o wide.",
		Example: "  outflow version -o json",
		Args:    cobra.NoArgs,
	}
	output := outputFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{programVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return cli.Print(output(), build, func(p *cli.Page) {
			if p.Line("outflow version " + build.Version); p.Wide {
				p.Line(build.Go + " " + build.Platform)
			}
		})
	}
	return command
}
