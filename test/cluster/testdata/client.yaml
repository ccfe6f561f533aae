# A client prints the source that the server sees for its very first connection. Then it counts the
# round trips that it makes on that connection, and pings, until the connection breaks.
apiVersion: v1
kind: Pod
metadata: {name: NODE, namespace: shop, labels: {app: payments}}
spec:
  nodeSelector: {kubernetes.io/hostname: NODE}
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: client
    image: localhost/outflow:1.0.0
    command:
    - bash
    - -ec
    - |
      exec 3<>/dev/tcp/203.0.113.10/7000
      read -r source <&3 && echo "source $source"
      /busybox ping -i 0.2 203.0.113.10 &
      while echo trip $((++n)) >&3 && read -r answer <&3; do echo "$answer"; read -rt 1 <&3 || true; done
    volumeMounts: [{name: busybox, mountPath: /busybox}]
  volumes: [{name: busybox, hostPath: {path: /run/busybox}}]
