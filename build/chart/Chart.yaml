apiVersion: v2
name: outflow
description: Gives chosen pods a stable source address outside the cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
keywords: [egress, gateway, openvswitch]
