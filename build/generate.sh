#!/bin/bash
# Copies the CRDs into the chart, and renders the chart's defaults as the plain manifest.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$PATH:${XDG_CACHE_HOME:-$HOME/.cache}/outflow/tools/bin

rm -rf chart/definitions
mkdir chart/definitions
cp ../crds/*.yaml chart/definitions

rendered=$(helm template outflow chart --namespace outflow-system --kube-version 1.31.0 --no-hooks)
# Versions of Helm differ in their empty lines between documents.
perl -0pe 's/\n+(?=---\n)/\n/g' >outflow.yaml <<MANIFEST
# Generated from build/chart by \`make generate\`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: outflow-system
  labels: {pod-security.kubernetes.io/enforce: privileged}
$rendered
MANIFEST
