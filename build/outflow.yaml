apiVersion: v1
kind: Namespace
metadata:
  name: outflow-system
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: outflow-agent, namespace: outflow-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: outflow-controller, namespace: outflow-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-agent}
rules:
- apiGroups: [""]
  resources: [namespaces, pods]
  verbs: [get, list, watch]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egresspolicies, egressclusterpolicies, egressaddresses, egresstunnels, egressclusterinfos]
  verbs: [get, list, watch]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egresstunnels/status]
  verbs: [update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outflow-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outflow-agent}
subjects: [{kind: ServiceAccount, name: outflow-agent, namespace: outflow-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outflow-agent, namespace: outflow-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outflow-agent, namespace: outflow-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outflow-agent}
subjects: [{kind: ServiceAccount, name: outflow-agent, namespace: outflow-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-controller}
rules:
- apiGroups: [""]
  resources: [namespaces, nodes, pods]
  verbs: [list, watch]
# To remove the start-up taint.
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressgateways]
  verbs: [get, list, watch]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egresspolicies, egressclusterpolicies]
  verbs: [get, list, watch, patch]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressaddresses, egresstunnels]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressclusterinfos]
  verbs: [get, list, watch, create]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressgateways/status, egresspolicies/status, egressclusterpolicies/status, egressclusterinfos/status]
  verbs: [patch]
# To find the cluster's own ranges.
- apiGroups: [networking.k8s.io]
  resources: [servicecidrs]
  verbs: [list, watch]
- apiGroups: [crd.projectcalico.org]
  resources: [ippools]
  verbs: [list, watch]
- apiGroups: [kubeovn.io]
  resources: [subnets]
  verbs: [list, watch]
- apiGroups: [cilium.io]
  resources: [ciliumnodes]
  verbs: [list, watch]
# To check who asks for metrics.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outflow-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outflow-controller}
subjects: [{kind: ServiceAccount, name: outflow-controller, namespace: outflow-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outflow-controller, namespace: outflow-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outflow-controller, namespace: outflow-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outflow-controller}
subjects: [{kind: ServiceAccount, name: outflow-controller, namespace: outflow-system}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: outflow-agent-own-node}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [egressgateway.spidernet.io], apiVersions: ["*"], operations: [UPDATE], resources: [egresstunnels/status]}
    - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [leases]}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:outflow-system:outflow-agent'
  variables:
  - name: node
    expression: request.userInfo.extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  - name: prefix
    expression: "request.resource.resource == 'leases' ? 'outflow-agent-' : ''"
  validations:
  - expression: variables.node != '' && object.metadata.name == variables.prefix + variables.node
    message: an agent may write only its own node's objects
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: outflow-agent-own-node}
spec:
  policyName: outflow-agent-own-node
  validationActions: [Deny]
