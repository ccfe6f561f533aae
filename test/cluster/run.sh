#!/bin/bash
# Installs the chart on two QEMU nodes with a real kubelet and containerd. It needs root.
#
#   test/cluster/run.sh [images|test]...
set -euo pipefail
cd "$(dirname "$0")"
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/outflow
export PATH=$CACHE/containerd/usr/bin:$CACHE/containerd/usr/sbin:$PATH:/usr/sbin:/sbin:$CACHE/tools/bin
export OUTFLOW_CLUSTER=$CACHE/cluster

[ $# -gt 0 ] || set -- images test
for step; do
  case $step in
    images)
      rm -rf "$OUTFLOW_CLUSTER" && mkdir -p "$OUTFLOW_CLUSTER"
      unshare --mount ./images.sh "$OUTFLOW_CLUSTER"
      ;;
    test)
      export TMPDIR=$OUTFLOW_CLUSTER/tmp
      rm -rf "$TMPDIR" && mkdir "$TMPDIR"
      # The test's own namespace is the world outside the nodes. All that it starts ends with it.
      go test -c -tags cluster -o "$OUTFLOW_CLUSTER/test"
      unshare --net --pid --mount-proc --fork --kill-child \
        sh -c 'mount -t tmpfs none /run && ip netns attach outside $$ && exec "$OUTFLOW_CLUSTER/test" -test.v -test.timeout 30m'
      ;;
    *) echo "usage: $0 [images|test]..." >&2; exit 2 ;;
  esac
done
