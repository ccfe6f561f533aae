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
  verbs: [get, list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressgateways, egresspolicies, egressclusterpolicies]
  verbs: [get, list, watch, update, patch]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressaddresses, egresstunnels, egressclusterinfos]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressgateways/status, egresspolicies/status, egressclusterpolicies/status, egresstunnels/status, egressclusterinfos/status]
  verbs: [update, patch]
# The cluster's own ranges.
- apiGroups: [networking.k8s.io]
  resources: [servicecidrs]
  verbs: [get, list, watch]
- apiGroups: [crd.projectcalico.org]
  resources: [ippools]
  verbs: [get, list, watch]
- apiGroups: [kubeovn.io]
  resources: [subnets]
  verbs: [get, list, watch]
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
  verbs: [get, list, watch, create, update, patch, delete]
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
