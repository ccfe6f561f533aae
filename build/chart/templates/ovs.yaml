{{- if .Values.ovs.enabled }}
{{- /* The image stays as installed, or `helm upgrade --wait` would wait for pods that nothing replaces. */}}
{{- $image := include "outflow.image" . }}
{{- with lookup "apps/v1" "DaemonSet" .Release.Namespace "outflow-ovs" }}
{{- $image = (first .spec.template.spec.containers).image }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: outflow-ovs
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "outflow.labels" "ovs" }}
spec:
  selector:
    matchLabels: {{ include "outflow.labels" "ovs" }}
  # A restart interrupts the node's covered traffic, so an upgrade never causes one.
  updateStrategy: {type: OnDelete}
  template:
    metadata:
      labels: {{ include "outflow.labels" "ovs" }}
    spec:
      automountServiceAccountToken: false
      {{- include "outflow.pod" . | nindent 6 }}
      {{- include "outflow.onNodes" . | nindent 6 }}
      containers:
      - name: ovs
        image: {{ .Values.ovs.image | default $image | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - ovs
        - --cni-conf-dir=/host/cni/net.d
        - --systemd-dir=/host/systemd
        env:
        - {name: OVS_RUNDIR, value: /run/outflow/ovs} # for the tools, in `kubectl exec`
        securityContext:
          {{- include "outflow.root" (list "NET_ADMIN" "NET_RAW" "SYS_NICE") | nindent 10 }}
        resources: {{ toJson .Values.ovs.resources }}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: run, mountPath: /run/outflow}
        - {name: cni-conf, mountPath: /host/cni/net.d, readOnly: true}
        - {name: systemd, mountPath: /host/systemd, readOnly: true}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: run, hostPath: {path: /run/outflow, type: DirectoryOrCreate}}
      - {name: cni-conf, hostPath: {path: {{ quote .Values.cni.confDir }}, type: DirectoryOrCreate}}
      - {name: systemd, hostPath: {path: /etc/systemd/system, type: DirectoryOrCreate}}
      - {name: tmp, emptyDir: {}}
{{- end }}
