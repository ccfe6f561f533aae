//go:build linux

package main

import (
	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/pkg/vswitch"
)

func ovsCommand() *cobra.Command {
	var config vswitch.Config
	command := &cobra.Command{
		Use:   "ovs",
		Short: "Run Open vSwitch for as long as this node has no other",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return config.Run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&config.Dir, "dir", "/run/outflow/ovs", "directory for the database and the sockets")
	flags.StringVar(&config.Schema, "schema", "/usr/share/openvswitch/vswitch.ovsschema", "schema of the database")
	flags.StringVar(&config.CNIConfDir, "cni-conf-dir", "/etc/cni/net.d", "directory of the CNI's configuration")
	flags.StringVar(&config.SystemdDir, "systemd-dir", "/etc/systemd/system", "directory in which the host enables its services")
	return command
}
