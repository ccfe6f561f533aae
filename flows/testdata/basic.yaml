# One pod on node1, and one address that node2 holds and node3 stands by for.
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressClusterInfo
metadata: {name: default}
status: {podCIDR: [198.18.0.0/16], nodeIP: [192.0.2.0/30], clusterIP: [198.19.0.0/24]}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressTunnel
metadata: {name: node1}
spec: {id: 1, endpoint: 192.0.2.1}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressTunnel
metadata: {name: node2, labels: {egressgateway.spidernet.io/gateway: "true"}}
spec: {id: 2, endpoint: 192.0.2.2, nodeIP: {ipv4: 192.0.2.2}}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressTunnel
metadata: {name: node3, labels: {egressgateway.spidernet.io/gateway: "true"}}
spec: {id: 3, endpoint: 192.0.2.3, nodeIP: {ipv4: 192.0.2.3}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: web, uid: web, labels: {app: web}}
spec: {nodeName: node1, containers: []}
status: {podIPs: [{ip: 198.18.1.10}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: db, uid: db, labels: {app: db}}
spec: {nodeName: node1, containers: []}
status: {podIPs: [{ip: 198.18.1.11}]}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata: {namespace: shop, name: web}
spec:
  appliedTo: {podSelector: {matchLabels: {app: web}}}
  destSubnet: [203.0.113.0/24]
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressAddress
metadata: {name: web}
spec:
  {gateway: eg1, type: Pool, ipv4: 192.0.2.130, tunnelID: 4660, nodes: [node2, node3], owners: [{namespace: shop, name: web}]}
