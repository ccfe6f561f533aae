// Command outflow-cni is the chained CNI plugin that gets a pod's rules in before it can send.
package main

import "github.com/outflow-io/outflow/pkg/cni"

func main() { cni.Main() }
