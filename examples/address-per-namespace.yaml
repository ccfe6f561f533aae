# Each tenant's namespace gets an address of its own. There are two subnets, each reached by the
# nodes of one zone, and a node may hold ten addresses:
#
#   kubectl label node node1 node2 node3 egress=true zone=a
#   kubectl label node node4 node5 node6 egress=true zone=b
#   kubectl annotate node -l egress=true egressgateway.spidernet.io/max-addresses=10
#
# The cap also holds after any one node has failed, so each zone takes 20 namespaces.
# `kubectl get egressaddresses` lists who has which address.
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressGateway
metadata:
  name: tenants
spec:
  nodeSelector:
    selector:
      matchLabels: {egress: "true"}
  additionalPools:
  - name: zone-a
    ipv4: ["192.0.2.128/26"]
    ipv6: ["2001:db8::1:0/112"]
    nodeSelector:
      matchLabels: {zone: a}
  - name: zone-b
    ipv4: ["198.51.100.128/26"]
    ipv6: ["2001:db8:b::1:0/112"]
    nodeSelector:
      matchLabels: {zone: b}
    route:
      interface: eth1
      via: ["198.51.100.254", "2001:db8:b::254"]
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressClusterPolicy
metadata:
  name: tenants
spec:
  egressGatewayName: tenants
  egressIP:
    allocatorPolicy: perNamespace
  appliedTo:
    namespaceSelector:
      matchLabels: {tenant: "true"}
