# The payment pods reach the world outside the cluster with this address, or not at all.
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata:
  namespace: shop
  name: payments
spec:
  egressGatewayName: main
  egressIP:
    ipv4: 192.0.2.130
  appliedTo:
    podSelector:
      matchLabels: {app: payments}
