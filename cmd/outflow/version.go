package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/cmd/internal/program"
	"github.com/outflow-io/outflow/pkg/cli"
)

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
		}{program.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return cli.Print(output(), build, func(p *cli.Page) {
			if p.Line("outflow version " + build.Version); p.Wide {
				p.Line(build.Go + " " + build.Platform)
			}
		})
	}
	return command
}
