{{- /*
Helm never upgrades what is in a chart's crds directory, so the CRDs are templates. They outlast
the release: deleting them would delete every policy and allocation.
*/ -}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
