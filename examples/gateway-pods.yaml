# The pods of namespace "blue" leave through gateway pods, which see each client's own address.
#
# A gateway pod can run any image that forwards and translates, such as a NAT box or a VPN client:
#
#   iptables -t nat -A POSTROUTING -o net1 -j SNAT --to 192.0.2.70
#   sysctl -w net.ipv4.ip_forward=1
#
# It must not be Ready before it has its routes and that rule: give it a readiness probe, or an init container.
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressGateway
metadata:
  name: blue
spec:
  nextHops:
    pods:
      namespace: egress-infra
      selector:
        matchLabels: {app: blue-gateway}
  allowedNamespaces:
    matchLabels: {kubernetes.io/metadata.name: blue}
---
apiVersion: v1
kind: Namespace
metadata:
  name: blue
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata:
  namespace: blue
  name: everything
spec:
  egressGatewayName: blue
  appliedTo:
    podSelector: {}
