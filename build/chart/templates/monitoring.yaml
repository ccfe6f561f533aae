{{- if .Values.monitoring.enabled }}
{{- $namespace := quote .Release.Namespace }}
{{- range $component, $port := dict "agent" .Values.monitoring.agentPort "controller" .Values.monitoring.controllerPort }}
---
apiVersion: v1
kind: Service
metadata:
  name: outflow-{{ $component }}
  namespace: {{ $namespace }}
  labels: {{ include "outflow.labels" $component }}
spec:
  clusterIP: None
  # A program that is not ready has the most to tell.
  publishNotReadyAddresses: true
  selector: {{ include "outflow.labels" $component }}
  ports: [{name: metrics, port: {{ $port }}}]
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: outflow-metrics, namespace: {{ $namespace }}}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outflow-metrics}
{{ include "outflow.binding" (list . "ClusterRole" "outflow-metrics") }}
---
# The programs' certificates cannot be verified, so Prometheus is given a token that is good for nothing else.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: outflow-metrics
  namespace: {{ $namespace }}
  annotations: {kubernetes.io/service-account.name: outflow-metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: outflow
  namespace: {{ $namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: outflow}
  endpoints:
  - port: metrics
    scheme: https
    tlsConfig: {insecureSkipVerify: true}
    authorization:
      credentials: {name: outflow-metrics, key: token}
    relabelings:
    - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: outflow
  namespace: {{ $namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: outflow-dashboard
  namespace: {{ $namespace }}
  labels: {grafana_dashboard: "1"}
data:
  outflow.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
