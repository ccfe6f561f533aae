#!/bin/bash
# Turns a QEMU guest into node number N, and then runs the scripts that are sent to its port 2222.
#
#   test/cluster/node.sh DIRECTORY N
set -euo pipefail
work=$1 n=$2 other=$((3 - $2))

# As on a real node, nothing has loaded Open vSwitch's modules.
modprobe -r vport-geneve openvswitch geneve
modprobe -a virtio_net virtio_blk ext4
/run/busybox hostname "node$n"
mount --make-rshared /
mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm /var/lib/containerd
mount -t devpts none /dev/pts
mount /dev/vda /var/lib/containerd
# The node takes none of this machine's services and CNI files for its own.
for dir in /var/lib/kubelet /var/log /etc/systemd/system /etc/cni/net.d /opt/cni/bin; do mkdir -p $dir && mount -t tmpfs none $dir; done
cat /proc/sys/kernel/random/uuid | tr -d - >/etc/machine-id

ip -batch - <<LINKS
link set lo up
link set eth0 up
address add 192.0.2.$n/24 dev eth0
route add default via 192.0.2.254
route add 198.18.$other.0/24 via 192.0.2.$other
link add cni0 up address 02:00:00:00:01:0$n type bridge
address add 198.18.$n.1/24 dev cni0
LINKS
sysctl -q net.ipv4.ip_forward=1
nft 'table ip cni { chain postrouting { type nat hook postrouting priority srcnat; ip saddr 198.18.0.0/16 ip daddr != 198.18.0.0/16 masquerade; }; }'
ln -s /usr/lib/cni/{bridge,host-local,loopback} /opt/cni/bin
cat >/etc/cni/net.d/10-bridge.conflist <<CONFIG
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "198.18.$n.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
CONFIG

cat >/run/containerd.toml <<CONFIG
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
disable_apparmor = true
CONFIG
cat >/run/kubelet.yaml <<CONFIG
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enableServer: false
resolvConf: ""
makeIPTablesUtilChains: false
evictionHard: {memory.available: 50Mi}
registerWithTaints: [{key: egressgateway.spidernet.io/agent-not-ready, effect: NoSchedule}]
CONFIG
containerd --config /run/containerd.toml >/var/log/containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done
kubelet --config /run/kubelet.yaml --kubeconfig "$work/node$n.kubeconfig" --node-ip "192.0.2.$n" --node-labels egress=true >/var/log/kubelet.log 2>&1 &
exec /run/busybox nc -ll -p 2222 -e /bin/bash
