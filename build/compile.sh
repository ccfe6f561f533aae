#!/bin/bash
# Compiles the shipped programs, statically linked, for Linux on $GOARCH.
#
#   build/compile.sh DIRECTORY [VERSION]
set -euo pipefail
out=$(realpath -m "${1:?usage: $0 DIRECTORY [VERSION]}")
cd "$(dirname "$0")/.."
CGO_ENABLED=0 GOOS=linux go build -trimpath -ldflags "-s -w -X $(go list -m)/cmd/internal/program.version=${2:-}" \
  -o "$out/" ./cmd/outflow ./cmd/outflow-agent ./cmd/outflow-cni
