# Nodes with the label egress=true share the addresses of these pools:
#
#   kubectl label node node2 node3 egress=true
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressGateway
metadata:
  name: main
spec:
  nodeSelector:
    selector:
      matchLabels: {egress: "true"}
  ippools:
    ipv4: ["192.0.2.128-192.0.2.159"]
    ipv6: ["2001:db8::1:0/120"]
