# Priorities, ports, bandwidth, a backstop, and addresses of every type, in both families.
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressClusterInfo
metadata: {name: default}
status: {podCIDR: [198.18.0.0/16, 'fd00::/16'], nodeIP: [192.0.2.0/30], clusterIP: [198.19.0.0/24]}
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
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressTunnel
metadata: {name: node4, labels: {egressgateway.spidernet.io/gateway: "true"}}
spec: {id: 4, endpoint: 192.0.2.4, nodeIP: {ipv4: 192.0.2.4}, awaySince: "2027-01-01T00:00:00.000000Z"}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: web, uid: web, labels: {app: web}}
spec: {nodeName: node1, containers: []}
status: {podIPs: [{ip: 198.18.1.10}, {ip: 'fd00:1::10'}]}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata: {namespace: shop, name: partners}
spec:
  appliedTo: {podSelector: {}}
  destSubnet: [203.0.113.0/24, 198.51.100.7, '2001:db8:ffff::/48']
  exceptSubnet: [203.0.113.13]
  destPorts: [{protocol: TCP, port: 443}]
  failurePolicy: NodeSNAT
  bandwidth: {rate: 100M, burst: 10M}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata: {namespace: shop, name: mail}
spec:
  egressIP: {useNodeIP: true}
  appliedTo: {podSelector: {}}
  destSubnet: [198.51.100.25]
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressClusterPolicy
metadata: {name: everyone}
spec:
  egressIP: {allocatorPolicy: perNamespace}
  appliedTo: {namespaceSelector: {}}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressAddress
metadata: {name: partners}
spec:
  {gateway: eg1, type: Static, ipv4: 192.0.2.60, tunnelID: 1, nodes: [node2], owners: [{namespace: shop, name: partners}]}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressAddress
metadata: {name: mail}
spec:
  {gateway: eg1, type: NodeIP, tunnelID: 2, nodes: [node3, node2], owners: [{namespace: shop, name: mail}]}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressAddress
metadata: {name: everyone}
spec:
  gateway: eg1
  type: Pool
  ipv4: 198.51.100.130
  ipv6: '2001:db8:1::130'
  tunnelID: 3
  nodes: [node2, node3]
  route: {interface: eth1, via: [198.51.100.254]}
  owners: [{name: everyone, forNamespace: shop}]
