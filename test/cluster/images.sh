#!/bin/bash
# Builds build/Dockerfile at two versions, on a base made from Debian's packages, with no registry.
# The result is a disk that holds containerd's store with the images unpacked, since emulated nodes
# would take minutes over that.
#
#   test/cluster/images.sh DIRECTORY
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$1 CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/outflow
export BUILDAH_ISOLATION=chroot CONTAINERS_CONF=$work/containers.conf
echo "network.network_config_dir = '$work/networks'" >"$CONTAINERS_CONF" # or it writes to /etc/cni
buildah() { command buildah --root "$CACHE/buildah" --runroot "$work/buildah" --storage-driver overlay "$@"; }

if ! buildah inspect --type image localhost/debian >/dev/null 2>&1; then
  [ -e "$CACHE/debian.tar" ] || mmdebstrap --variant=minbase bookworm "$CACHE/debian.tar"
  container=$(buildah from scratch)
  buildah add "$container" "$CACHE/debian.tar" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --rm "$container" localhost/debian
fi
for version in 1.0.0 1.0.1; do
  build/compile.sh "$work/programs" $version
  buildah build --layers --pull-never --network host -f build/Dockerfile -t localhost/outflow:$version \
    --build-arg BASE=localhost/debian --build-context programs="$work/programs" build/chart
done
container=$(buildah from localhost/debian)
buildah config --entrypoint '["sleep", "infinity"]' "$container"
buildah commit --rm "$container" localhost/pause:1

cat >"$work/import.toml" <<CONFIG
version = 2
root = "$work/store"
state = "$work/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc.address = "$work/import.sock"
CONFIG
containerd --config "$work/import.toml" --log-level error &
trap "kill $! 2>/dev/null || true" EXIT
for image in pause:1 outflow:1.0.0 outflow:1.0.1; do
  buildah push --quiet localhost/$image "docker-archive:$work/image.tar:localhost/$image"
  ctr --address "$work/import.sock" --namespace k8s.io images import "$work/image.tar"
  rm "$work/image.tar"
done
kill $! && wait
mkfs.ext4 -q -F -d "$work/store" "$work/images.ext4" 4G
rm -r "$work/store"
