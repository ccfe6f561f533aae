# The pods of namespace "billing" leave by the gateway nodes' second interface, with an address of
# that network. The nodes need no address there themselves. For a tagged network, add "vlan: 20".
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressGateway
metadata:
  name: dmz
spec:
  nodeSelector:
    selector:
      matchLabels: {egress: "true"}
  additionalPools:
  - name: dmz
    ipv4: ["198.51.100.128/26"]
    ipv6: ["2001:db8:b::1:0/120"]
    route:
      interface: eth1
      via: ["198.51.100.254", "2001:db8:b::254"]
---
apiVersion: v1
kind: Namespace
metadata:
  name: billing
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata:
  namespace: billing
  name: everything
spec:
  egressGatewayName: dmz
  appliedTo:
    podSelector: {}
