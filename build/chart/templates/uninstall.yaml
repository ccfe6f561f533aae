{{- /* All of this exists only while `helm uninstall` runs. A job that fails stays, for its log. */ -}}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {name: outflow-uninstall, namespace: {{ quote .Release.Namespace }}, annotations: {{ toJson $hook }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-uninstall, annotations: {{ toJson $hook }}}
rules:
- {apiGroups: [egressgateway.spidernet.io], resources: [egresstunnels], verbs: [deletecollection]}
- {apiGroups: [egressgateway.spidernet.io], resources: [egressgateways, egresspolicies, egressclusterpolicies], verbs: [list]}
- {apiGroups: [egressgateway.spidernet.io], resources: [egressgateways/status, egresspolicies/status, egressclusterpolicies/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outflow-uninstall, namespace: {{ quote .Release.Namespace }}, annotations: {{ toJson $hook }}}
rules:
- {apiGroups: [apps], resources: [daemonsets], resourceNames: [outflow-agent], verbs: [get, patch]}
- {apiGroups: [apps], resources: [deployments], resourceNames: [outflow-controller], verbs: [patch]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outflow-uninstall, annotations: {{ toJson $hook }}}
{{ include "outflow.binding" (list . "ClusterRole" "outflow-uninstall") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outflow-uninstall, namespace: {{ quote .Release.Namespace }}, annotations: {{ toJson $hook }}}
{{ include "outflow.binding" (list . "Role" "outflow-uninstall") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: outflow-uninstall
  namespace: {{ quote .Release.Namespace }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{ include "outflow.labels" "uninstall" }}
    spec:
      serviceAccountName: outflow-uninstall
      restartPolicy: Never
      {{- include "outflow.pod" . | nindent 6 }}
      {{- include "outflow.onControlNodes" . | nindent 6 }}
      containers:
      - name: uninstall
        image: {{ include "outflow.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args: [uninstall, --namespace={{ .Release.Namespace }}]
        {{- if .Values.apiServer.host }}
        env:
        {{- include "outflow.apiServerEnv" . | nindent 8 }}
        {{- end }}
        securityContext:
          {{- include "outflow.unprivileged" . | nindent 10 }}
        resources: {{ toJson .Values.controller.resources }}
        terminationMessagePolicy: FallbackToLogsOnError
