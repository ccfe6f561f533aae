# One policy through gateway pods on node2 and node3, and one through two routers.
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
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: nat, uid: nat, labels: {app: nat}}
spec: {nodeName: node2, containers: []}
status: {podIPs: [{ip: 198.18.2.10}]}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata: {namespace: shop, name: web}
spec:
  appliedTo: {podSelector: {matchExpressions: [{key: app, operator: In, values: [web, nat]}]}}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata: {namespace: shop, name: db}
spec:
  appliedTo: {podSelector: {matchLabels: {app: db}}}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressAddress
metadata: {name: pods}
spec:
  gateway: pods
  type: NextHops
  tunnelID: 1
  owners: [{namespace: shop, name: web}]
  hops:
  - {tunnelID: 17, pod: {namespace: shop, name: nat, uid: nat, node: node2, ready: true}}
  - {tunnelID: 18, pod: {namespace: shop, name: nat2, uid: nat2, node: node3, ready: true}}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressAddress
metadata: {name: routers}
spec:
  gateway: routers
  type: NextHops
  tunnelID: 2
  owners: [{namespace: shop, name: db}]
  hops: [{tunnelID: 33, ip: 192.0.2.80}, {tunnelID: 34, ip: 192.0.2.81}]
