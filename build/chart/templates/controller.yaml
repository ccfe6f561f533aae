apiVersion: apps/v1
kind: Deployment
metadata:
  name: outflow-controller
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "outflow.labels" "controller" }}
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels: {{ include "outflow.labels" "controller" }}
  # Replicas on one node would want the same port, and there may be no node to spare.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {{ include "outflow.labels" "controller" }}
    spec:
      serviceAccountName: outflow-controller
      {{- include "outflow.pod" . | nindent 6 }}
      {{- include "outflow.onControlNodes" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {{ include "outflow.labels" "controller" }}
      containers:
      - name: controller
        image: {{ include "outflow.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - controller
        - --namespace={{ .Release.Namespace }}
        - --health-address=127.0.0.1:{{ .Values.controller.healthPort }}
        {{- if .Values.monitoring.enabled }}
        - --metrics-address=:{{ .Values.monitoring.controllerPort }}
        {{- end }}
        {{- range .Values.controller.podCIDRs }}
        - --pod-cidr={{ . }}
        {{- end }}
        {{- range .Values.controller.serviceCIDRs }}
        - --service-cidr={{ . }}
        {{- end }}
        {{- range .Values.controller.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- if .Values.apiServer.host }}
        env:
        {{- include "outflow.apiServerEnv" . | nindent 8 }}
        {{- end }}
        securityContext:
          {{- include "outflow.unprivileged" . | nindent 10 }}
        {{- include "outflow.probes" .Values.controller.healthPort | nindent 8 }}
        resources: {{ toJson .Values.controller.resources }}
        terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outflow-controller
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "outflow.labels" "controller" }}
