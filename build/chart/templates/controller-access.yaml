apiVersion: v1
kind: ServiceAccount
metadata: {name: outflow-controller, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-controller}
rules:
- apiGroups: [""]
  resources: [namespaces, nodes, pods]
  verbs: [list, watch]
# Only to lift the start-up taint: see the admission policy.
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
# The cluster's own ranges. Without the right to ask, an API that is absent cannot be told from one that is not.
- {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list, watch]}
- {apiGroups: [crd.projectcalico.org], resources: [ippools], verbs: [list, watch]}
- {apiGroups: [kubeovn.io], resources: [subnets], verbs: [list, watch]}
- {apiGroups: [cilium.io], resources: [ciliumnodes], verbs: [list, watch]}
# To check who asks for metrics.
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outflow-controller, namespace: {{ quote .Release.Namespace }}}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outflow-controller}
{{ include "outflow.binding" (list . "ClusterRole" "outflow-controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outflow-controller, namespace: {{ quote .Release.Namespace }}}
{{ include "outflow.binding" (list . "Role" "outflow-controller") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: outflow-controller-taint-only}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
  - name: controller
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:outflow-controller'
  variables:
  - {name: new, expression: dyn(object)}
  - {name: old, expression: dyn(oldObject)}
  validations:
  - expression: >-
      variables.new.spec.?taints.orValue([]) ==
        variables.old.spec.?taints.orValue([]).filter(t, t.key != 'egressgateway.spidernet.io/agent-not-ready') &&
      ['podCIDR', 'podCIDRs', 'providerID', 'unschedulable'].all(f, variables.new.spec[?f] == variables.old.spec[?f]) &&
      ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(f, variables.new.metadata[?f] == variables.old.metadata[?f])
    message: the controller may only lift Outflow's start-up taint
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: outflow-controller-taint-only}
spec:
  policyName: outflow-controller-taint-only
  validationActions: [Deny]
