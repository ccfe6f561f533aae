# Roles for people and for Prometheus. The chart binds no person to them.
# outflow status, and what the other commands can tell without asking a node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-viewer}
rules:
{{- define "outflow.viewing" }}
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressgateways, egresspolicies, egressclusterpolicies, egressaddresses, egresstunnels, egressclusterinfos]
  verbs: [get, list, watch]
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [outflow-controller], verbs: [list, watch]}
{{- end }}
{{- include "outflow.viewing" . }}
---
# Every command but drain and undrain, which also patch a Node. It sees all namespaces' connections.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-operator}
rules:
{{- include "outflow.viewing" . }}
- {apiGroups: [egressgateway.spidernet.io], resources: [egressqueries], verbs: [create, watch, delete]}
- {apiGroups: [""], resources: [namespaces, pods], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-metrics}
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
