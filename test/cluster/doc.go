// Package cluster proves the chart on two QEMU nodes that run a real kubelet and containerd.
//
// The control plane and Helm run outside the guests, where they are quick. The test takes minutes,
// so it has a build tag and is not part of CI: `make test-cluster` runs it.
package cluster
