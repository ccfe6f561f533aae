//go:build !linux

package main

import "github.com/spf13/cobra"

// linuxCommands are missing elsewhere: they are built on nftables and netlink.
func linuxCommands() map[string][]*cobra.Command { return nil }
