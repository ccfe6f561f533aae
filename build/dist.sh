#!/bin/bash
# Makes a release in dist/: an archive of the programs for each architecture, the chart, the plain
# manifest and their checksums. The version is the chart's.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(awk '$1 == "version:" {print $2}' build/chart/Chart.yaml)
rm -rf dist
mkdir dist
for arch in ${ARCHS:-amd64 arm64}; do
  name=outflow-$version-linux-$arch
  GOARCH=$arch build/compile.sh "dist/$name" "$version"
  ln -s outflow "dist/$name/kubectl-outflow"
  cp LICENSE "dist/$name"
  tar -C dist --owner=0 --group=0 --sort=name --remove-files -czf "dist/$name.tar.gz" "$name"
done
helm package build/chart --destination dist >/dev/null
cp build/outflow.yaml dist
cd dist
sha256sum -- * | tee SHA256SUMS
