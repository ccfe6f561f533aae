// Package e2e tests the shipped programs in the lab, with real packets.
//
// A test starts with newCluster, and gets a lab with no pods, gateways or policies in it. Tests run
// one after another, and those that ask for the same shape share a lab. Tests whose names start
// with TestCore also run in CI on the kernel datapath.
package e2e
