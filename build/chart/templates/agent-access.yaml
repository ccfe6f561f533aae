apiVersion: v1
kind: ServiceAccount
metadata: {name: outflow-agent, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-agent}
rules:
- apiGroups: [""]
  resources: [namespaces, pods]
  verbs: [list, watch]
# OVN-Kubernetes records its gateway mode on the Node.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egresspolicies, egressclusterpolicies, egressaddresses, egresstunnels, egressclusterinfos, egressqueries]
  verbs: [get, list, watch]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egresstunnels/status, egressqueries/status]
  verbs: [patch]
# Queries that a command has left behind.
- {apiGroups: [egressgateway.spidernet.io], resources: [egressqueries], verbs: [delete]}
# To check who asks for metrics.
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outflow-agent, namespace: {{ quote .Release.Namespace }}}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outflow-agent}
{{ include "outflow.binding" (list . "ClusterRole" "outflow-agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outflow-agent, namespace: {{ quote .Release.Namespace }}}
{{ include "outflow.binding" (list . "Role" "outflow-agent") }}
---
# RBAC cannot tell one agent from another, but a pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: outflow-agent-own-node}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [egressgateway.spidernet.io], apiVersions: ["*"], operations: [UPDATE], resources: [egresstunnels/status, egressqueries/status]}
    - {apiGroups: [egressgateway.spidernet.io], apiVersions: ["*"], operations: [DELETE], resources: [egressqueries]}
    - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [leases]}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:outflow-agent'
  variables:
  - name: node
    expression: request.userInfo.extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  - name: own
    expression: >-
      request.resource.resource == 'leases' ? object.metadata.name == 'outflow-agent-' + variables.node :
      request.resource.resource == 'egressqueries' ? dyn(oldObject).spec.node == variables.node :
      object.metadata.name == variables.node
  validations:
  - expression: variables.node != '' && variables.own
    message: an agent may write only its own node's objects
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: outflow-agent-own-node}
spec:
  policyName: outflow-agent-own-node
  validationActions: [Deny]
