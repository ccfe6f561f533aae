# The feed pods reach one partner with an address from the pool. While no gateway node is left,
# they leave with the address of their own node.
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata:
  namespace: shop
  name: feed
spec:
  egressGatewayName: main
  appliedTo:
    podSelector:
      matchLabels: {app: feed}
  destSubnet: ["203.0.113.0/24", "2001:db8:ffff::/48"]
  failurePolicy: NodeSNAT
