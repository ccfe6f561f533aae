# A NAT pod on one node, and its client on the other.
apiVersion: v1
kind: Pod
metadata: {name: gateway, namespace: egress-infra, labels: {app: blue-gateway}}
spec:
  nodeSelector: {kubernetes.io/hostname: node2}
  terminationGracePeriodSeconds: 1
  containers:
  - name: nat
    image: localhost/outflow:1.0.0
    command: [sh, -ec, iptables -t nat -A POSTROUTING -o eth0 -j MASQUERADE && exec sleep infinity]
    securityContext: {capabilities: {add: [NET_ADMIN]}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: blue}
spec:
  nodeSelector: {kubernetes.io/hostname: node1}
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: client
    image: localhost/outflow:1.0.0
    command: [bash, -c, 'until exec 3<>/dev/tcp/203.0.113.10/7000; do sleep 1; done; read -r source <&3 && echo "source $source"']
