package main

import "github.com/spf13/cobra"

func linuxCommands() map[string][]*cobra.Command {
	return map[string][]*cobra.Command{
		looking:  {renderCommand()},
		changing: {uninstallCommand()},
		running:  {agentCommand(), controllerCommand(), ovsCommand(), cleanupCommand()},
	}
}
