#!/bin/bash
# Runs the tests of one package in QEMU, on the kernel datapath. They are compiled here, where it is quick.
#
#   build/test-kernel.sh PACKAGE [-test.FLAG]...
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || { echo "usage: $0 PACKAGE [-test.FLAG]..." >&2; exit 2; }

export OUTFLOW_LAB_PROGRAMS=$PWD/bin
tests=$(mktemp)
trap 'rm -f "$tests"' EXIT
go build -o bin/ ./cmd/...
go test -c -o "$tests" "$1"
vm=$PWD/build/vm.sh
cd "$(go list -f '{{.Dir}}' "$1")"
"$vm" "$tests" -test.v "${@:2}"
