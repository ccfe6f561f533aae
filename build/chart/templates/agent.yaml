{{- $capabilities := list "NET_ADMIN" "NET_RAW" "DAC_OVERRIDE" }}
{{- if .Values.agent.gatewayPods }}{{ $capabilities = append $capabilities "SYS_ADMIN" }}{{ end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: outflow-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "outflow.labels" "agent" }}
spec:
  selector:
    matchLabels: {{ include "outflow.labels" "agent" }}
  # A node has one agent at a time. Its datapath runs on between the two.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ .Values.agent.maxUnavailable }}}
  template:
    metadata:
      labels: {{ include "outflow.labels" "agent" }}
    spec:
      serviceAccountName: outflow-agent
      {{- include "outflow.pod" . | nindent 6 }}
      {{- include "outflow.onNodes" . | nindent 6 }}
      terminationGracePeriodSeconds: 5
      containers:
      - name: agent
        image: {{ include "outflow.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - agent
        - --namespace={{ .Release.Namespace }}
        - --health-address=127.0.0.1:{{ .Values.agent.healthPort }}
        {{- if .Values.monitoring.enabled }}
        - --metrics-address=:{{ .Values.monitoring.agentPort }}
        {{- end }}
        - --tunnel-port={{ .Values.agent.tunnelPort }}
        - --bfd-interval={{ .Values.agent.bfdInterval }}
        - --gateway-lease={{ .Values.agent.gatewayLeaseSeconds }}s
        - {{ print "--state-dir=" .Values.agent.stateDir | quote }}
        - --cni-conf-dir=/host/cni/net.d
        - --cni-bin-dir=/host/cni/bin
        - --cni-cache-dir=/host/cni/results
        {{- range .Values.ovs.runDirs }}
        - {{ print "--ovs-rundir=/host" . | quote }}
        {{- end }}
        - --ovs-rundir=/run/outflow/ovs
        - --cilium-socket=/host/run/cilium/cilium.sock
        {{- range .Values.agent.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: OUTFLOW_PROC_SYS_NET, value: /host/proc/sys/net}
        {{- if .Values.apiServer.host }}
        {{- include "outflow.apiServerEnv" . | nindent 8 }}
        {{- end }}
        securityContext:
          {{- include "outflow.root" $capabilities | nindent 10 }}
        {{- include "outflow.probes" .Values.agent.healthPort | nindent 8 }}
        resources: {{ toJson .Values.agent.resources }}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        # The agent tells the CNI plugin these two paths, so they are the same as on the host.
        - {name: state, mountPath: {{ quote .Values.agent.stateDir }}}
        - {name: run, mountPath: /run/outflow}
        - {name: cni-conf, mountPath: /host/cni/net.d}
        - {name: cni-bin, mountPath: /host/cni/bin}
        - {name: cni-cache, mountPath: /host/cni/results}
        # A mount of Open vSwitch's own directory would go stale when its service makes it anew.
        - {name: host-run, mountPath: /host/run, readOnly: true, mountPropagation: HostToContainer}
        # A container's own /proc/sys is read-only.
        - {name: sysctls, mountPath: /host/proc/sys/net}
        - {name: xtables-lock, mountPath: /run/xtables.lock}
        {{- if .Values.agent.gatewayPods }}
        - {name: netns, mountPath: /run/netns, readOnly: true, mountPropagation: HostToContainer}
        {{- end }}
      volumes:
      - {name: state, hostPath: {path: {{ quote .Values.agent.stateDir }}, type: DirectoryOrCreate}}
      - {name: run, hostPath: {path: /run/outflow, type: DirectoryOrCreate}}
      - {name: cni-conf, hostPath: {path: {{ quote .Values.cni.confDir }}, type: DirectoryOrCreate}}
      - {name: cni-bin, hostPath: {path: {{ quote .Values.cni.binDir }}, type: DirectoryOrCreate}}
      - {name: cni-cache, hostPath: {path: /var/lib/cni/results, type: DirectoryOrCreate}}
      - {name: host-run, hostPath: {path: /run, type: Directory}}
      - {name: sysctls, hostPath: {path: /proc/sys/net, type: Directory}}
      - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
      {{- if .Values.agent.gatewayPods }}
      - {name: netns, hostPath: {path: /run/netns, type: DirectoryOrCreate}}
      {{- end }}
