{{/* A cluster has one Outflow, so names do not depend on the release. */}}

{{/* outflow.labels takes the name of a component. */}}
{{- define "outflow.labels" -}}
{app.kubernetes.io/name: outflow, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{- define "outflow.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* What every pod has. All use the host's network, so that none waits for the CNI or at the gate. */}}
{{- define "outflow.pod" -}}
hostNetwork: true
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{/* Where the agent and Open vSwitch run. */}}
{{- define "outflow.onNodes" -}}
priorityClassName: system-node-critical
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{/* Where the controller runs. Only it can lift the start-up taint, so it always tolerates that. */}}
{{- define "outflow.onControlNodes" -}}
priorityClassName: system-cluster-critical
nodeSelector: {{ toJson .Values.controller.nodeSelector }}
tolerations:
- {key: egressgateway.spidernet.io/agent-not-ready, operator: Exists}
{{- range .Values.controller.tolerations }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* outflow.root is the security context of root with only the listed capabilities. */}}
{{- define "outflow.root" -}}
runAsUser: 0
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL], add: [{{ join ", " . }}]}
seccompProfile: {type: RuntimeDefault}
seLinuxOptions: {type: spc_t}
{{- end }}

{{- define "outflow.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "outflow.apiServerEnv" -}}
- {name: KUBERNETES_SERVICE_HOST, value: {{ quote .Values.apiServer.host }}}
- {name: KUBERNETES_SERVICE_PORT, value: {{ quote .Values.apiServer.port }}}
{{- end }}

{{/* outflow.probes takes the port of /healthz and /readyz. */}}
{{- define "outflow.probes" -}}
startupProbe:
  httpGet: {host: 127.0.0.1, port: {{ . }}, path: /healthz}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
livenessProbe:
  httpGet: {host: 127.0.0.1, port: {{ . }}, path: /healthz}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {host: 127.0.0.1, port: {{ . }}, path: /readyz}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{/* outflow.binding takes the chart's context, "Role" or "ClusterRole", and the name of both the role and the account. */}}
{{- define "outflow.binding" -}}
{{- $namespace := (index . 0).Release.Namespace }}{{ $kind := index . 1 }}{{ $name := index . 2 -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $namespace }}}]
{{- end }}
