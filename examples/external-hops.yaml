# The pods of namespace "audited" leave through two appliances on the nodes' network, which see
# each pod's own address. The appliances need routes to the pod network for the replies.
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressGateway
metadata:
  name: appliances
spec:
  nextHops:
    static:
    - ip: 192.0.2.80
    - ip: 192.0.2.81
    - ip: "2001:db8::80"
    - ip: "2001:db8::81"
---
apiVersion: v1
kind: Namespace
metadata:
  name: audited
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata:
  namespace: audited
  name: everything
spec:
  egressGatewayName: appliances
  appliedTo:
    podSelector: {}
