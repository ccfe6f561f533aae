#!/bin/bash
# Installs what is missing, on Debian or Ubuntu. It starts no system service.
#
#   build/deps.sh lab      Open vSwitch, nftables, the CNI plugins, etcd, Kubernetes and Helm
#   build/deps.sh kernel   QEMU, and a distribution kernel for it to boot
#   build/deps.sh ovn      OVN, as a neighbour and as a baseline
#   build/deps.sh cluster  containerd and a kubelet for QEMU nodes, and what builds their image
#   build/deps.sh lint     golangci-lint
set -euo pipefail

KUBERNETES=1.34 GOLANGCI_LINT=2.12.2 SETUP_ENVTEST=v0.25.3
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/outflow
TOOLS=$CACHE/tools
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:/usr/sbin:/sbin:$TOOLS/bin
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT

have() { command -v "$1" >/dev/null; }

# missing prints the package of each PROGRAM:PACKAGE whose program is not there.
missing() {
  for pair; do have "${pair%%:*}" || echo "${pair#*:}"; done | sort -u
}

apt_update() {
  [ -e "$SCRATCH/updated" ] && return
  if ! have apt-get || [ "$(id -u)" != 0 ]; then
    echo "deps: needs root on Debian or Ubuntu to install: $*" >&2
    exit 1
  fi
  apt-get update -qq
  touch "$SCRATCH/updated"
}

apt_install() {
  [ $# = 0 ] && return
  echo "deps: installing $*"
  apt_update "$@"
  DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# apt_unpack DIR PACKAGE... puts the packages' files in DIR, and runs none of their scripts.
apt_unpack() {
  local dir=$1 debs; shift
  echo "deps: unpacking $* in $dir"
  apt_update "$@"
  debs=$(mktemp -d -p "$SCRATCH")
  (cd "$debs" && apt-get -o APT::Sandbox::User=root download -qq "$@")
  mkdir -p "$dir"
  for deb in "$debs"/*.deb; do dpkg-deb -x "$deb" "$dir"; done
}

conda_install() {
  [ $# = 0 ] && return
  local prefix=$CACHE/conda-forge verb=create
  [ -d "$prefix" ] && verb=install
  echo "deps: installing $* in $prefix"
  micromamba $verb -q -y -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
  link_tools "$prefix"/bin/*
}

link_tools() { mkdir -p "$TOOLS/bin" && ln -sf "$@" "$TOOLS/bin/"; }

# Installing openvswitch-switch would start a switch on this machine, and again at each boot. So it
# is only unpacked. openvswitch-common, which has no service, brings the libraries and the tools.
open_vswitch() {
  have ovs-vswitchd && return
  apt_install openvswitch-common
  apt_unpack "$CACHE/ovs" openvswitch-switch
  link_tools $(find "$CACHE/ovs/usr" -type f -executable \( -path '*bin/*' -o -name ovs-vswitchd \))
}

kubernetes() {
  if have micromamba; then
    conda_install $(missing etcd:etcd helm:kubernetes-helm kubectl:kubernetes-client=$KUBERNETES \
      kube-{apiserver,proxy}:kubernetes-server=$KUBERNETES)
  elif [ -n "$(missing etcd:etcd kubectl:kubectl kube-apiserver:kube-apiserver)" ]; then
    echo "deps: installing etcd, kube-apiserver and kubectl with setup-envtest"
    local assets
    assets=$(go run "sigs.k8s.io/controller-runtime/tools/setup-envtest@$SETUP_ENVTEST" \
      use "$KUBERNETES.x" --bin-dir "$CACHE/envtest" -p path)
    link_tools "$assets"/*
  fi
}

lab() {
  apt_install $(missing ip:iproute2 nft:nftables iptables:iptables ethtool:ethtool conntrack:conntrack \
    tcpdump:tcpdump ping:iputils-ping curl:curl /usr/lib/cni/bridge:containernetworking-plugins)
  open_vswitch
  kubernetes
}

kernel() {
  apt_install $(missing qemu-system-x86_64:qemu-system-x86 cpio:cpio depmod:kmod xz:xz-utils zstd:zstd)
  [ -e "$CACHE/vm/ready" ] && return
  apt_update linux-image
  local image=linux-image-amd64 packages
  apt-cache show $image >/dev/null 2>&1 || image=linux-image-generic
  image=$(apt-cache depends $image | awk '/Depends: linux-image-[0-9]/ {print $2}')
  # Ubuntu keeps the modules in packages of their own.
  packages=$(apt-cache pkgnames linux-modules | grep -xE "linux-modules(-extra)?-${image#linux-image-}" || true)
  rm -rf "$CACHE/vm"
  apt_unpack "$CACHE/vm" busybox-static "$image" $packages
  [ -d "$CACHE/vm/lib/modules" ] || ln -s usr/lib "$CACHE/vm/lib"
  depmod -b "$CACHE/vm" "${image#linux-image-}"
  touch "$CACHE/vm/ready"
}

# OVN's packages have services too, so they are only unpacked. Its schemas are in $CACHE/ovn/usr/share/ovn.
ovn() {
  have ovn-northd && return
  apt_unpack "$CACHE/ovn" ovn-common ovn-central ovn-host
  link_tools "$CACHE"/ovn/usr/bin/*
}

cluster() {
  apt_install $(missing buildah:buildah mmdebstrap:mmdebstrap mkfs.ext4:e2fsprogs pgrep:procps)
  [ -d "$CACHE/containerd" ] || apt_unpack "$CACHE/containerd" containerd runc
  if have micromamba; then
    conda_install $(missing kubelet:kubernetes-node=$KUBERNETES)
  fi
  for tool in helm kubelet kube-scheduler kube-controller-manager; do
    have $tool || { echo "deps: needs $tool on the PATH, or micromamba to install it" >&2; exit 1; }
  done
}

lint() {
  local stamp=$CACHE/golangci-lint.version
  [ -x "$TOOLS/bin/golangci-lint" ] && grep -sqx $GOLANGCI_LINT "$stamp" && return
  if have micromamba; then
    conda_install golangci-lint=$GOLANGCI_LINT
  else
    GOBIN=$TOOLS/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$GOLANGCI_LINT"
  fi
  echo $GOLANGCI_LINT >"$stamp"
}

for part in "${@:-lab}"; do
  case $part in
    lab | kernel | ovn | cluster | lint) $part ;;
    *) echo "usage: $0 [lab|kernel|ovn|cluster|lint]..." >&2; exit 2 ;;
  esac
done
