# Generated from build/chart by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: outflow-system
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
# Source: outflow/templates/controller.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outflow-controller
  namespace: "outflow-system"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: controller}
---
# Source: outflow/templates/agent-access.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: outflow-agent, namespace: "outflow-system"}
---
# Source: outflow/templates/controller-access.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: outflow-controller, namespace: "outflow-system"}
---
# Source: outflow/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: egressaddresses.egressgateway.spidernet.io
spec:
  group: egressgateway.spidernet.io
  names:
    categories:
    - outflow
    kind: EgressAddress
    listKind: EgressAddressList
    plural: egressaddresses
    shortNames:
    - ega
    singular: egressaddress
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.gateway
      name: Gateway
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.ipv4
      name: IPv4
      type: string
    - jsonPath: .spec.ipv6
      name: IPv6
      type: string
    - jsonPath: .spec.nodes[0]
      name: Node
      type: string
    - jsonPath: .spec.nodes[1]
      name: Standby
      type: string
    - jsonPath: .spec.owners[0].namespace
      name: Namespace
      type: string
    - jsonPath: .spec.owners[0].name
      name: Policy
      type: string
    - jsonPath: .spec.owners[0].forNamespace
      name: For
      type: string
    - jsonPath: .spec.tunnelID
      name: Tunnel ID
      priority: 1
      type: integer
    - jsonPath: .spec.owners
      name: Owners
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          EgressAddress records one way out of the cluster: an address pair, or a gateway's next hops.
          The controller writes it, and the agents act on its spec.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the allocation.
            properties:
              allocatedAt:
                description: |-
                  AllocatedAt is when the address was given out. Of two records that claim one address, one
                  tunnel id or one owner, the earlier counts.
                format: date-time
                type: string
              claim:
                description: 'Claim says how a Pool or Static address was asked for:
                  Named, Default or Own.'
                enum:
                - Named
                - Default
                - Own
                type: string
              gateway:
                description: Gateway is the EgressGateway that the address belongs
                  to.
                maxLength: 253
                type: string
              hops:
                description: Hops are where a NextHops address sends traffic.
                items:
                  description: Hop is a gateway pod or an external next hop.
                  properties:
                    ip:
                      description: IP is the address of an external next hop.
                      maxLength: 64
                      type: string
                    pod:
                      description: Pod is a gateway pod.
                      properties:
                        name:
                          description: Name is the pod's name.
                          maxLength: 253
                          type: string
                        namespace:
                          description: Namespace is the pod's namespace.
                          maxLength: 253
                          type: string
                        node:
                          description: Node is where the pod runs.
                          maxLength: 253
                          type: string
                        ready:
                          description: Ready is true while the pod is Ready and its
                            node's agent has linked it to the bridge.
                          type: boolean
                        uid:
                          description: UID tells the pod from an earlier one of the
                            same name.
                          maxLength: 253
                          type: string
                      required:
                      - name
                      - namespace
                      - node
                      - uid
                      type: object
                    tunnelID:
                      description: TunnelID tells this hop from all others. A pod
                        has the same one in every gateway.
                      format: int32
                      maximum: 8388607
                      minimum: 1
                      type: integer
                  required:
                  - tunnelID
                  type: object
                maxItems: 1024
                type: array
              ipv4:
                description: IPv4 is the IPv4 address.
                maxLength: 64
                type: string
              ipv6:
                description: IPv6 is the IPv6 address.
                maxLength: 64
                type: string
              nodes:
                description: 'Nodes serve the address: the first holds it and the
                  others stand by, in order.'
                items:
                  maxLength: 253
                  type: string
                maxItems: 8
                type: array
              owners:
                description: Owners are the policies whose traffic leaves with this
                  address.
                items:
                  description: Owner names a policy that uses an address.
                  properties:
                    forNamespace:
                      description: ForNamespace is the namespace that a perNamespace
                        policy has this address for.
                      maxLength: 253
                      type: string
                    name:
                      description: Name is the policy's name.
                      maxLength: 253
                      type: string
                    namespace:
                      description: Namespace is the policy's namespace. It is empty
                        for an EgressClusterPolicy.
                      maxLength: 253
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 20000
                type: array
              partner:
                description: Partner is the one address of a Static pair that is from
                  a pool, if either is.
                maxLength: 64
                type: string
              pool:
                description: Pool is the additional pool that the address is from.
                  It is empty for ippools.
                maxLength: 63
                type: string
              route:
                description: Route is how traffic leaves the holder, if not by the
                  host's routing.
                properties:
                  interface:
                    description: |-
                      Interface is the node's interface to leave by. The default is the one that reaches the
                      first via address, else the one that has the node's own address.
                    maxLength: 15
                    type: string
                    x-kubernetes-validations:
                    - message: write an interface's name as ip link shows it, such
                        as eth1
                      rule: self.matches('^[^/:[:space:][:cntrl:]]*$')
                  via:
                    description: Via lists the routers to send through, of either
                      family.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write a router's address, with no prefix length,
                          such as 198.51.100.254
                        rule: isIP(self.trim()) && (ip(self.trim()).isGlobalUnicast()
                          || ip(self.trim()).isLinkLocalUnicast())
                    maxItems: 8
                    type: array
                  vlan:
                    description: VLAN is the 802.1Q tag to use on that interface.
                    format: int32
                    maximum: 4094
                    minimum: 0
                    type: integer
                type: object
              tunnelID:
                description: TunnelID is the Geneve key of this address's traffic.
                format: int32
                maximum: 8388607
                minimum: 1
                type: integer
              type:
                description: 'Type says who owns the address: Pool, Static, NodeIP
                  or NextHops.'
                enum:
                - Pool
                - Static
                - NodeIP
                - NextHops
                type: string
            required:
            - allocatedAt
            - gateway
            - tunnelID
            - type
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
---
# Source: outflow/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: egressclusterinfos.egressgateway.spidernet.io
spec:
  group: egressgateway.spidernet.io
  names:
    categories:
    - outflow
    kind: EgressClusterInfo
    listKind: EgressClusterInfoList
    plural: egressclusterinfos
    shortNames:
    - egci
    singular: egressclusterinfo
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.podCIDR
      name: Pods
      type: string
    - jsonPath: .status.clusterIP
      name: Services
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: EgressClusterInfo holds the cluster's own ranges, which no policy
          covers.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says where the ranges come from.
            properties:
              autoDetect:
                description: AutoDetect says which ranges the controller finds by
                  itself. The default is all.
                properties:
                  clusterIP:
                    description: ClusterIP finds the ranges of Services. The default
                      is true.
                    type: boolean
                  nodeIP:
                    description: NodeIP finds the addresses of nodes. The default
                      is true.
                    type: boolean
                  podCidrMode:
                    description: |-
                      PodCIDRMode says whose records give the pod network: auto (the default) reads them all; k8s
                      reads the Nodes' podCIDRs; calico, kube-ovn, ovn-kubernetes and cilium read that CNI's. An
                      empty string reads none, and leaves the pod network to extraCidr or to --pod-cidr.
                    enum:
                    - ""
                    - auto
                    - k8s
                    - calico
                    - kube-ovn
                    - ovn-kubernetes
                    - cilium
                    type: string
                type: object
              extraCidr:
                description: ExtraCIDR lists more ranges that count as inside the
                  cluster.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: write a CIDR or an address, such as 192.0.2.0/24, fd00::/64
                      or 192.0.2.1
                    rule: isCIDR(self.trim()) || isIP(self.trim())
                maxItems: 4096
                type: array
            type: object
          status:
            description: Status has the ranges.
            properties:
              clusterIP:
                description: ClusterIP has the ranges of Services.
                items:
                  maxLength: 64
                  type: string
                maxItems: 65536
                type: array
              conditions:
                description: Conditions has Ready, which is false while the pod network
                  is unknown.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              extraCidr:
                description: ExtraCIDR has the ranges that the spec adds.
                items:
                  maxLength: 64
                  type: string
                maxItems: 65536
                type: array
              nodeIP:
                description: NodeIP has the addresses of nodes.
                items:
                  maxLength: 64
                  type: string
                maxItems: 65536
                type: array
              podCIDR:
                description: PodCIDR is the pod network.
                items:
                  maxLength: 64
                  type: string
                maxItems: 65536
                type: array
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'there is one EgressClusterInfo: set metadata.name to default'
          rule: self.metadata.name == 'default'
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: outflow/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: egressclusterpolicies.egressgateway.spidernet.io
spec:
  group: egressgateway.spidernet.io
  names:
    categories:
    - outflow
    kind: EgressClusterPolicy
    listKind: EgressClusterPolicyList
    plural: egressclusterpolicies
    shortNames:
    - egcp
    singular: egressclusterpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.gateway
      name: Gateway
      type: string
    - jsonPath: .status.eip.ipv4
      name: IPv4
      type: string
    - jsonPath: .status.eip.ipv6
      name: IPv6
      type: string
    - jsonPath: .status.node
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .spec.failurePolicy
      name: Failure
      priority: 1
      type: string
    - jsonPath: .status.namespaces.selected
      name: Namespaces
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: EgressClusterPolicy sends the outbound traffic of pods in any
          namespace through a gateway.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says which connections leave with which address.
            properties:
              appliedTo:
                description: AppliedTo selects the pods. Host-network and finished
                  pods are never covered.
                properties:
                  namespaceSelector:
                    description: |-
                      NamespaceSelector selects namespaces by label, in an EgressClusterPolicy. Alone, it selects
                      every pod of those namespaces.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 4096
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: give values with the operators In and NotIn,
                              and none with Exists and DoesNotExist
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: a label key is up to 63 letters, digits, '-', '_'
                            or '.', after an optional prefix such as example.com/
                          rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                    x-kubernetes-map-type: atomic
                  podSelector:
                    description: PodSelector selects pods by label. An empty selector
                      selects every pod.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 4096
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: give values with the operators In and NotIn,
                              and none with Exists and DoesNotExist
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: a label key is up to 63 letters, digits, '-', '_'
                            or '.', after an optional prefix such as example.com/
                          rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                    x-kubernetes-map-type: atomic
                  podSubnet:
                    description: |-
                      PodSubnet selects pods by address, as CIDRs or addresses. An EgressPolicy still covers only
                      the pods of its own namespace.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write a CIDR or an address, such as 192.0.2.0/24,
                          fd00::/64 or 192.0.2.1
                        rule: isCIDR(self.trim()) || isIP(self.trim())
                    maxItems: 4096
                    type: array
                type: object
                x-kubernetes-validations:
                - message: 'appliedTo selects nothing: set podSelector ({} selects
                    every pod), podSubnet or, in a cluster policy, namespaceSelector'
                  rule: has(self.podSelector) || has(self.namespaceSelector) || (has(self.podSubnet)
                    && size(self.podSubnet) > 0)
                - message: 'podSubnet cannot go with podSelector or namespaceSelector:
                    remove one of them'
                  rule: '!(has(self.podSubnet) && size(self.podSubnet) > 0) || !(has(self.podSelector)
                    || has(self.namespaceSelector))'
              bandwidth:
                description: Bandwidth limits the policy's outbound traffic.
                properties:
                  burst:
                    description: Burst is how many bits may pass at once above the
                      rate, such as 10M.
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a number from 1k to 1T, plain or with the suffix
                        k, M, G or T and no unit, such as 100M
                      rule: 'type(self) == string ? self.matches(''^[0-9]+([.][0-9]+)?([kMGT]|[KMGT]i|e[0-9])?$'')
                        && !quantity(self).isLessThan(quantity(''1k'')) && !quantity(self).isGreaterThan(quantity(''1T''))
                        : self >= 1000 && self <= 1000000000000'
                  rate:
                    description: Rate is in bits per second, such as 100M.
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a number from 1k to 1T, plain or with the suffix
                        k, M, G or T and no unit, such as 100M
                      rule: 'type(self) == string ? self.matches(''^[0-9]+([.][0-9]+)?([kMGT]|[KMGT]i|e[0-9])?$'')
                        && !quantity(self).isLessThan(quantity(''1k'')) && !quantity(self).isGreaterThan(quantity(''1T''))
                        : self >= 1000 && self <= 1000000000000'
                required:
                - rate
                type: object
              destPorts:
                description: DestPorts narrows the policy to these ports. None means
                  every port and protocol.
                items:
                  description: PortRange is a destination port, a range of them, or
                    a whole protocol.
                  properties:
                    endPort:
                      description: EndPort is the last port of the range. None, or
                        0, means port alone.
                      format: int32
                      maximum: 65535
                      minimum: 0
                      type: integer
                    port:
                      description: Port is the port, or the first of the range. None,
                        or 0, means every port.
                      format: int32
                      maximum: 65535
                      minimum: 0
                      type: integer
                    protocol:
                      default: TCP
                      description: Protocol is TCP, UDP or SCTP.
                      enum:
                      - TCP
                      - UDP
                      - SCTP
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: 'endPort ends a range that starts at port: set port,
                      from 1 to endPort'
                    rule: '!has(self.endPort) || self.endPort == 0 || (has(self.port)
                      && self.port > 0 && self.port <= self.endPort)'
                maxItems: 256
                type: array
              destSubnet:
                description: |-
                  DestSubnet lists the destinations, as CIDRs or addresses. None means everything outside the
                  cluster. Pods, Services, nodes, link-local and multicast addresses are never covered.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: write a CIDR or an address, such as 192.0.2.0/24, fd00::/64
                      or 192.0.2.1
                    rule: isCIDR(self.trim()) || isIP(self.trim())
                maxItems: 4096
                type: array
              egressGatewayName:
                description: |-
                  EgressGatewayName is the gateway to leave by. With no name, the namespace's label
                  spidernet.io/egressgateway-default decides, then the gateway with clusterDefault; that
                  choice does not follow later changes. Immutable.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                type: string
              egressIP:
                description: |-
                  EgressIP says which address to leave with. With nothing set, the policy gets the gateway's
                  default address if the gateway names one, else an address of its own. Immutable.
                properties:
                  allocatorPolicy:
                    description: |-
                      AllocatorPolicy chooses an address when none is named. With default, the policy shares the
                      gateway's default address. With rr, it gets one of its own. With perNamespace, a cluster
                      policy gets one for each namespace that it selects.
                    enum:
                    - ""
                    - default
                    - rr
                    - perNamespace
                    maxLength: 16
                    type: string
                  ipv4:
                    description: |-
                      IPv4 names the address. It must be in a pool of the gateway, or on an interface of one of
                      the gateway's nodes.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write one IPv4 address with no prefix length, such
                        as 192.0.2.130
                      rule: self == '' || (isIP(self.trim()) && ip(self.trim()).family()
                        == 4)
                  ipv6:
                    description: |-
                      IPv6 names the address, as ipv4 does. With one family named, the other is allocated where
                      the gateway has a pool for it.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write one IPv6 address with no prefix length, such
                        as 2001:db8::1:1
                      rule: self == '' || (isIP(self.trim()) && ip(self.trim()).family()
                        == 6)
                  useNodeIP:
                    description: UseNodeIP leaves with the gateway node's own address,
                      which changes on failover.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'useNodeIP cannot go with ipv4 or ipv6: remove one of them'
                  rule: '!(has(self.useNodeIP) && self.useNodeIP) || !((has(self.ipv4)
                    && self.ipv4 != "") || (has(self.ipv6) && self.ipv6 != ""))'
                - message: 'allocatorPolicy rr and perNamespace choose the address:
                    remove allocatorPolicy, or remove ipv4, ipv6 and useNodeIP'
                  rule: '!has(self.allocatorPolicy) || self.allocatorPolicy in ["",
                    ''default''] || !((has(self.useNodeIP) && self.useNodeIP) || (has(self.ipv4)
                    && self.ipv4 != "") || (has(self.ipv6) && self.ipv6 != ""))'
              exceptSubnet:
                description: ExceptSubnet lists destinations that the policy does
                  not cover, as CIDRs or addresses.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: write a CIDR or an address, such as 192.0.2.0/24, fd00::/64
                      or 192.0.2.1
                    rule: isCIDR(self.trim()) || isIP(self.trim())
                maxItems: 4096
                type: array
              failurePolicy:
                default: Drop
                description: |-
                  FailurePolicy says what happens to a connection that has no live gateway. Drop drops it.
                  NodeSNAT sends it from the pod's own node, with that node's address. Immutable.
                enum:
                - Drop
                - NodeSNAT
                maxLength: 16
                type: string
              priority:
                description: |-
                  Priority decides between policies that cover a connection: the lowest number wins, then a
                  cluster policy, then the older, then the first by name. The default is 1000 for an
                  EgressPolicy and 32768 for an EgressClusterPolicy. Only a cluster policy may take 0.
                format: int32
                maximum: 65536
                minimum: 0
                type: integer
            required:
            - appliedTo
            type: object
            x-kubernetes-validations:
            - fieldPath: .egressGatewayName
              message: 'egressGatewayName is immutable: delete the policy and create
                it again'
              rule: '(has(self.egressGatewayName) ? self.egressGatewayName : "") ==
                (has(oldSelf.egressGatewayName) ? oldSelf.egressGatewayName : "")'
            - fieldPath: .egressIP.ipv4
              message: 'egressIP.ipv4 is immutable: delete the policy and create it
                again'
              rule: '(has(self.egressIP) && has(self.egressIP.ipv4) ? self.egressIP.ipv4
                : "") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.ipv4) ? oldSelf.egressIP.ipv4
                : "")'
            - fieldPath: .egressIP.ipv6
              message: 'egressIP.ipv6 is immutable: delete the policy and create it
                again'
              rule: '(has(self.egressIP) && has(self.egressIP.ipv6) ? self.egressIP.ipv6
                : "") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.ipv6) ? oldSelf.egressIP.ipv6
                : "")'
            - fieldPath: .egressIP.useNodeIP
              message: 'egressIP.useNodeIP is immutable: delete the policy and create
                it again'
              rule: '(has(self.egressIP) && has(self.egressIP.useNodeIP) ? self.egressIP.useNodeIP
                : false) == (has(oldSelf.egressIP) && has(oldSelf.egressIP.useNodeIP)
                ? oldSelf.egressIP.useNodeIP : false)'
            - fieldPath: .egressIP.allocatorPolicy
              message: 'egressIP.allocatorPolicy is immutable: delete the policy and
                create it again'
              rule: '(has(self.egressIP) && has(self.egressIP.allocatorPolicy) ? self.egressIP.allocatorPolicy
                : "") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.allocatorPolicy)
                ? oldSelf.egressIP.allocatorPolicy : "")'
            - fieldPath: .failurePolicy
              message: 'failurePolicy is immutable: delete the policy and create it
                again'
              rule: self.failurePolicy == oldSelf.failurePolicy
          status:
            description: Status says what the policy was given and whether it works.
            properties:
              appliedGeneration:
                description: AppliedGeneration is the newest generation that was Ready.
                format: int64
                type: integer
              conditions:
                description: Conditions has Ready, which is true when packets flow,
                  and warnings while they apply.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              eip:
                description: EIP is the address that the policy's traffic leaves with.
                properties:
                  ipv4:
                    description: IPv4 is the IPv4 address.
                    maxLength: 64
                    type: string
                  ipv6:
                    description: IPv6 is the IPv6 address.
                    maxLength: 64
                    type: string
                type: object
              gateway:
                description: Gateway is the gateway that the policy names or was given.
                maxLength: 253
                type: string
              namespaces:
                description: |-
                  Namespaces counts the namespaces of a perNamespace policy. Their addresses are in
                  EgressAddress objects.
                properties:
                  selected:
                    description: Selected is how many namespaces the policy selects.
                    format: int32
                    type: integer
                  withoutAddress:
                    description: WithoutAddress is how many of them have no address.
                    format: int32
                    type: integer
                required:
                - selected
                - withoutAddress
                type: object
              node:
                description: Node holds the address.
                maxLength: 253
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: outflow/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: egressgateways.egressgateway.spidernet.io
spec:
  group: egressgateway.spidernet.io
  names:
    categories:
    - outflow
    kind: EgressGateway
    listKind: EgressGatewayList
    plural: egressgateways
    shortNames:
    - egw
    singular: egressgateway
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterDefault
      name: Default
      type: boolean
    - jsonPath: .status.readyNodes
      name: Nodes
      type: integer
    - jsonPath: .status.addresses
      name: Addresses
      type: integer
    - jsonPath: .status.ipUsage.ipv4Free
      name: IPv4 Free
      type: integer
    - jsonPath: .status.ipUsage.ipv6Free
      name: IPv6 Free
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          EgressGateway is a way out of the cluster: nodes with pools of addresses, or next hops that do
          their own NAT.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says where traffic leaves, and who may use the gateway.
            properties:
              additionalPools:
                description: AdditionalPools are used in order, once ippools has no
                  address or no node with room.
                items:
                  description: AdditionalPool is a further pool, which may lie on
                    another network.
                  properties:
                    ipv4:
                      description: |-
                        IPv4 lists addresses, ranges (first-last) and CIDRs. A CIDR wider than /31 loses its first
                        and last address.
                      items:
                        maxLength: 100
                        type: string
                        x-kubernetes-validations:
                        - message: write an IPv4 address, range or CIDR, such as 192.0.2.170,
                            192.0.2.150-192.0.2.159 or 192.0.2.128/28
                          rule: 'self == '''' || (!self.contains('':'') && (self.contains(''-'')
                            ? isIP(self.substring(0, self.indexOf(''-'')).trim())
                            && isIP(self.substring(self.indexOf(''-'') + 1).trim())
                            : isIP(self.trim()) || isCIDR(self.trim())))'
                      maxItems: 256
                      type: array
                    ipv6:
                      description: IPv6 lists addresses, ranges (first-last) and CIDRs.
                        A /64 is fine.
                      items:
                        maxLength: 100
                        type: string
                        x-kubernetes-validations:
                        - message: write an IPv6 address, range or CIDR, such as 2001:db8::1,
                            2001:db8::1-2001:db8::9 or 2001:db8::/112
                          rule: 'self == '''' || (self.matches(''^[^-]*:[^-]*(-.*:.*)?$'')
                            && (self.contains(''-'') ? isIP(self.substring(0, self.indexOf(''-'')).trim())
                            && isIP(self.substring(self.indexOf(''-'') + 1).trim())
                            : isIP(self.trim()) || isCIDR(self.trim())))'
                      maxItems: 256
                      type: array
                    name:
                      description: Name tells the pool from the gateway's others.
                      maxLength: 63
                      minLength: 1
                      type: string
                    nodeSelector:
                      description: NodeSelector narrows the gateway's nodes to those
                        that reach this pool's network.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 4096
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: give values with the operators In and NotIn,
                                and none with Exists and DoesNotExist
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          maxProperties: 64
                          type: object
                          x-kubernetes-validations:
                          - message: a label key is up to 63 letters, digits, '-',
                              '_' or '.', after an optional prefix such as example.com/
                            rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      type: object
                      x-kubernetes-map-type: atomic
                    route:
                      description: Route says how the pool's traffic leaves a node.
                        The default is the host's routing.
                      properties:
                        interface:
                          description: |-
                            Interface is the node's interface to leave by. The default is the one that reaches the
                            first via address, else the one that has the node's own address.
                          maxLength: 15
                          type: string
                          x-kubernetes-validations:
                          - message: write an interface's name as ip link shows it,
                              such as eth1
                            rule: self.matches('^[^/:[:space:][:cntrl:]]*$')
                        via:
                          description: Via lists the routers to send through, of either
                            family.
                          items:
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: write a router's address, with no prefix length,
                                such as 198.51.100.254
                              rule: isIP(self.trim()) && (ip(self.trim()).isGlobalUnicast()
                                || ip(self.trim()).isLinkLocalUnicast())
                          maxItems: 8
                          type: array
                        vlan:
                          description: VLAN is the 802.1Q tag to use on that interface.
                          format: int32
                          maximum: 4094
                          minimum: 0
                          type: integer
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'the pool has no addresses: set ipv4 or ipv6'
                    rule: (has(self.ipv4) && size(self.ipv4) > 0) || (has(self.ipv6)
                      && size(self.ipv6) > 0)
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              addressSharing:
                default: Namespace
                description: |-
                  AddressSharing says who may name an address that another policy named first: policies of
                  the same Namespace, or of the whole Cluster.
                enum:
                - Namespace
                - Cluster
                type: string
              allowedNamespaces:
                description: |-
                  AllowedNamespaces selects the namespaces whose own policies may use the gateway. The
                  default is all. Cluster policies may always use it.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 4096
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: give values with the operators In and NotIn, and
                          none with Exists and DoesNotExist
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a label key is up to 63 letters, digits, '-', '_' or
                        '.', after an optional prefix such as example.com/
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-map-type: atomic
              clusterDefault:
                description: |-
                  ClusterDefault makes this the gateway of policies that name none and whose namespace names
                  none. Of several such gateways, the oldest counts.
                type: boolean
              ippools:
                description: IPPools has the addresses that are handed out first.
                properties:
                  ipv4:
                    description: |-
                      IPv4 lists addresses, ranges (first-last) and CIDRs. A CIDR wider than /31 loses its first
                      and last address.
                    items:
                      maxLength: 100
                      type: string
                      x-kubernetes-validations:
                      - message: write an IPv4 address, range or CIDR, such as 192.0.2.170,
                          192.0.2.150-192.0.2.159 or 192.0.2.128/28
                        rule: 'self == '''' || (!self.contains('':'') && (self.contains(''-'')
                          ? isIP(self.substring(0, self.indexOf(''-'')).trim()) &&
                          isIP(self.substring(self.indexOf(''-'') + 1).trim()) : isIP(self.trim())
                          || isCIDR(self.trim())))'
                    maxItems: 256
                    type: array
                  ipv4DefaultEIP:
                    description: |-
                      IPv4DefaultEIP is the address that policies share when they ask for nothing, or for the
                      default. It must be in a pool.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write one IPv4 address with no prefix length, such
                        as 192.0.2.130
                      rule: self == '' || (isIP(self.trim()) && ip(self.trim()).family()
                        == 4)
                  ipv6:
                    description: IPv6 lists addresses, ranges (first-last) and CIDRs.
                      A /64 is fine.
                    items:
                      maxLength: 100
                      type: string
                      x-kubernetes-validations:
                      - message: write an IPv6 address, range or CIDR, such as 2001:db8::1,
                          2001:db8::1-2001:db8::9 or 2001:db8::/112
                        rule: 'self == '''' || (self.matches(''^[^-]*:[^-]*(-.*:.*)?$'')
                          && (self.contains(''-'') ? isIP(self.substring(0, self.indexOf(''-'')).trim())
                          && isIP(self.substring(self.indexOf(''-'') + 1).trim())
                          : isIP(self.trim()) || isCIDR(self.trim())))'
                    maxItems: 256
                    type: array
                  ipv6DefaultEIP:
                    description: IPv6DefaultEIP is the IPv6 partner of ipv4DefaultEIP.
                      It must be in a pool.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write one IPv6 address with no prefix length, such
                        as 2001:db8::1:1
                      rule: self == '' || (isIP(self.trim()) && ip(self.trim()).family()
                        == 6)
                type: object
              nextHops:
                description: |-
                  NextHops hands traffic, with the pod's own source, to something that does its own NAT. It
                  takes the place of nodes and pools.
                properties:
                  pods:
                    description: Pods selects gateway pods. Those that are Ready share
                      the load by connection.
                    properties:
                      namespace:
                        description: Namespace is where the gateway pods run.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      selector:
                        description: Selector selects the gateway pods by label.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  maxItems: 4096
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: give values with the operators In and NotIn,
                                  and none with Exists and DoesNotExist
                                rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                  && size(self.values) > 0)
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            maxProperties: 64
                            type: object
                            x-kubernetes-validations:
                            - message: a label key is up to 63 letters, digits, '-',
                                '_' or '.', after an optional prefix such as example.com/
                              rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                        type: object
                        x-kubernetes-map-type: atomic
                    required:
                    - namespace
                    - selector
                    type: object
                  static:
                    description: Static lists routers or VMs on the nodes' network.
                      They share the load by connection.
                    items:
                      description: StaticHop is an external next hop.
                      properties:
                        ip:
                          description: IP is the hop's address. It carries the connections
                            of that address family.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write one unicast address on the nodes' network,
                              with no prefix length, such as 192.0.2.80
                            rule: isIP(self.trim()) && ip(self.trim()).isGlobalUnicast()
                      required:
                      - ip
                      type: object
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-validations:
                - message: set exactly one of pods and static
                  rule: has(self.pods) != (has(self.static) && size(self.static) >
                    0)
              nodeSelector:
                description: NodeSelector chooses the nodes that hold the gateway's
                  addresses.
                properties:
                  policy:
                    description: Policy has no effect. It is accepted so that manifests
                      for Spidernet's EgressGateway apply.
                    maxLength: 64
                    type: string
                  selector:
                    description: Selector selects nodes by label. An empty selector
                      selects every node.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 4096
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: give values with the operators In and NotIn,
                              and none with Exists and DoesNotExist
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: a label key is up to 63 letters, digits, '-', '_'
                            or '.', after an optional prefix such as example.com/
                          rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                    x-kubernetes-map-type: atomic
                required:
                - selector
                type: object
            type: object
            x-kubernetes-validations:
            - message: set nodeSelector.selector to choose the gateway's nodes, or
                set nextHops
              rule: has(self.nextHops) || has(self.nodeSelector)
            - message: 'nextHops cannot go with nodeSelector, ippools or additionalPools:
                remove one side, or use two gateways'
              rule: '!has(self.nextHops) || !(has(self.nodeSelector) || has(self.ippools)
                || has(self.additionalPools))'
          status:
            description: Status says how the pools and nodes are used.
            properties:
              addresses:
                description: Addresses is how many address pairs are in use.
                format: int32
                type: integer
              conditions:
                description: |-
                  Conditions has Ready, which is true when the gateway can carry traffic, and warnings while
                  they apply.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              ipUsage:
                description: IPUsage counts the addresses of all pools.
                properties:
                  ipv4Free:
                    description: IPv4Free is how many of them are not in use.
                    format: int32
                    type: integer
                  ipv4Total:
                    description: IPv4Total is how many IPv4 addresses can be handed
                      out.
                    format: int32
                    type: integer
                  ipv6Free:
                    description: IPv6Free is how many of them are not in use.
                    format: int32
                    type: integer
                  ipv6Total:
                    description: IPv6Total is how many IPv6 addresses can be handed
                      out.
                    format: int32
                    type: integer
                required:
                - ipv4Free
                - ipv4Total
                - ipv6Free
                - ipv6Total
                type: object
              nodeList:
                description: NodeList has the gateway's nodes and what they hold.
                items:
                  description: GatewayNode is one of a gateway's nodes.
                  properties:
                    addresses:
                      description: Addresses is how many of the gateway's address
                        pairs the node holds.
                      format: int32
                      type: integer
                    eips:
                      description: EIPs lists them, until the status has named 1,024
                        policies. EgressAddress has them all.
                      items:
                        description: HeldAddress is an address pair and the policies
                          that use it.
                        properties:
                          ipv4:
                            description: IPv4 is the IPv4 address.
                            maxLength: 64
                            type: string
                          ipv6:
                            description: IPv6 is the IPv6 address.
                            maxLength: 64
                            type: string
                          policies:
                            description: Policies use the address.
                            items:
                              description: Owner names a policy that uses an address.
                              properties:
                                forNamespace:
                                  description: ForNamespace is the namespace that
                                    a perNamespace policy has this address for.
                                  maxLength: 253
                                  type: string
                                name:
                                  description: Name is the policy's name.
                                  maxLength: 253
                                  type: string
                                namespace:
                                  description: Namespace is the policy's namespace.
                                    It is empty for an EgressClusterPolicy.
                                  maxLength: 253
                                  type: string
                              required:
                              - name
                              type: object
                            maxItems: 1024
                            type: array
                        type: object
                      maxItems: 1024
                      type: array
                    name:
                      description: Name is the node's name.
                      maxLength: 253
                      type: string
                    status:
                      description: Status is Ready, Pending, Withdrawn, Failed, Draining
                        or Unreachable.
                      maxLength: 32
                      type: string
                  required:
                  - name
                  - status
                  type: object
                maxItems: 5000
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              readyNodes:
                description: ReadyNodes is how many of the gateway's nodes are Ready.
                format: int32
                type: integer
              released:
                description: |-
                  Released lists the addresses that were freed last, oldest first. They are reused in this
                  order, once the pool has no others.
                items:
                  maxLength: 128
                  type: string
                maxItems: 1024
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: outflow/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: egresspolicies.egressgateway.spidernet.io
spec:
  group: egressgateway.spidernet.io
  names:
    categories:
    - outflow
    kind: EgressPolicy
    listKind: EgressPolicyList
    plural: egresspolicies
    shortNames:
    - egp
    singular: egresspolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.gateway
      name: Gateway
      type: string
    - jsonPath: .status.eip.ipv4
      name: IPv4
      type: string
    - jsonPath: .status.eip.ipv6
      name: IPv6
      type: string
    - jsonPath: .status.node
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .spec.failurePolicy
      name: Failure
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: EgressPolicy sends the outbound traffic of pods in its namespace
          through a gateway.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says which connections leave with which address.
            properties:
              appliedTo:
                description: AppliedTo selects the pods. Host-network and finished
                  pods are never covered.
                properties:
                  namespaceSelector:
                    description: |-
                      NamespaceSelector selects namespaces by label, in an EgressClusterPolicy. Alone, it selects
                      every pod of those namespaces.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 4096
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: give values with the operators In and NotIn,
                              and none with Exists and DoesNotExist
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: a label key is up to 63 letters, digits, '-', '_'
                            or '.', after an optional prefix such as example.com/
                          rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                    x-kubernetes-map-type: atomic
                  podSelector:
                    description: PodSelector selects pods by label. An empty selector
                      selects every pod.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 4096
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: give values with the operators In and NotIn,
                              and none with Exists and DoesNotExist
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: a label key is up to 63 letters, digits, '-', '_'
                            or '.', after an optional prefix such as example.com/
                          rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                    x-kubernetes-map-type: atomic
                  podSubnet:
                    description: |-
                      PodSubnet selects pods by address, as CIDRs or addresses. An EgressPolicy still covers only
                      the pods of its own namespace.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write a CIDR or an address, such as 192.0.2.0/24,
                          fd00::/64 or 192.0.2.1
                        rule: isCIDR(self.trim()) || isIP(self.trim())
                    maxItems: 4096
                    type: array
                type: object
                x-kubernetes-validations:
                - message: 'appliedTo selects nothing: set podSelector ({} selects
                    every pod), podSubnet or, in a cluster policy, namespaceSelector'
                  rule: has(self.podSelector) || has(self.namespaceSelector) || (has(self.podSubnet)
                    && size(self.podSubnet) > 0)
                - message: 'podSubnet cannot go with podSelector or namespaceSelector:
                    remove one of them'
                  rule: '!(has(self.podSubnet) && size(self.podSubnet) > 0) || !(has(self.podSelector)
                    || has(self.namespaceSelector))'
              bandwidth:
                description: Bandwidth limits the policy's outbound traffic.
                properties:
                  burst:
                    description: Burst is how many bits may pass at once above the
                      rate, such as 10M.
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a number from 1k to 1T, plain or with the suffix
                        k, M, G or T and no unit, such as 100M
                      rule: 'type(self) == string ? self.matches(''^[0-9]+([.][0-9]+)?([kMGT]|[KMGT]i|e[0-9])?$'')
                        && !quantity(self).isLessThan(quantity(''1k'')) && !quantity(self).isGreaterThan(quantity(''1T''))
                        : self >= 1000 && self <= 1000000000000'
                  rate:
                    description: Rate is in bits per second, such as 100M.
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a number from 1k to 1T, plain or with the suffix
                        k, M, G or T and no unit, such as 100M
                      rule: 'type(self) == string ? self.matches(''^[0-9]+([.][0-9]+)?([kMGT]|[KMGT]i|e[0-9])?$'')
                        && !quantity(self).isLessThan(quantity(''1k'')) && !quantity(self).isGreaterThan(quantity(''1T''))
                        : self >= 1000 && self <= 1000000000000'
                required:
                - rate
                type: object
              destPorts:
                description: DestPorts narrows the policy to these ports. None means
                  every port and protocol.
                items:
                  description: PortRange is a destination port, a range of them, or
                    a whole protocol.
                  properties:
                    endPort:
                      description: EndPort is the last port of the range. None, or
                        0, means port alone.
                      format: int32
                      maximum: 65535
                      minimum: 0
                      type: integer
                    port:
                      description: Port is the port, or the first of the range. None,
                        or 0, means every port.
                      format: int32
                      maximum: 65535
                      minimum: 0
                      type: integer
                    protocol:
                      default: TCP
                      description: Protocol is TCP, UDP or SCTP.
                      enum:
                      - TCP
                      - UDP
                      - SCTP
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: 'endPort ends a range that starts at port: set port,
                      from 1 to endPort'
                    rule: '!has(self.endPort) || self.endPort == 0 || (has(self.port)
                      && self.port > 0 && self.port <= self.endPort)'
                maxItems: 256
                type: array
              destSubnet:
                description: |-
                  DestSubnet lists the destinations, as CIDRs or addresses. None means everything outside the
                  cluster. Pods, Services, nodes, link-local and multicast addresses are never covered.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: write a CIDR or an address, such as 192.0.2.0/24, fd00::/64
                      or 192.0.2.1
                    rule: isCIDR(self.trim()) || isIP(self.trim())
                maxItems: 4096
                type: array
              egressGatewayName:
                description: |-
                  EgressGatewayName is the gateway to leave by. With no name, the namespace's label
                  spidernet.io/egressgateway-default decides, then the gateway with clusterDefault; that
                  choice does not follow later changes. Immutable.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                type: string
              egressIP:
                description: |-
                  EgressIP says which address to leave with. With nothing set, the policy gets the gateway's
                  default address if the gateway names one, else an address of its own. Immutable.
                properties:
                  allocatorPolicy:
                    description: |-
                      AllocatorPolicy chooses an address when none is named. With default, the policy shares the
                      gateway's default address. With rr, it gets one of its own. With perNamespace, a cluster
                      policy gets one for each namespace that it selects.
                    enum:
                    - ""
                    - default
                    - rr
                    - perNamespace
                    maxLength: 16
                    type: string
                  ipv4:
                    description: |-
                      IPv4 names the address. It must be in a pool of the gateway, or on an interface of one of
                      the gateway's nodes.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write one IPv4 address with no prefix length, such
                        as 192.0.2.130
                      rule: self == '' || (isIP(self.trim()) && ip(self.trim()).family()
                        == 4)
                  ipv6:
                    description: |-
                      IPv6 names the address, as ipv4 does. With one family named, the other is allocated where
                      the gateway has a pool for it.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write one IPv6 address with no prefix length, such
                        as 2001:db8::1:1
                      rule: self == '' || (isIP(self.trim()) && ip(self.trim()).family()
                        == 6)
                  useNodeIP:
                    description: UseNodeIP leaves with the gateway node's own address,
                      which changes on failover.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'useNodeIP cannot go with ipv4 or ipv6: remove one of them'
                  rule: '!(has(self.useNodeIP) && self.useNodeIP) || !((has(self.ipv4)
                    && self.ipv4 != "") || (has(self.ipv6) && self.ipv6 != ""))'
                - message: 'allocatorPolicy rr and perNamespace choose the address:
                    remove allocatorPolicy, or remove ipv4, ipv6 and useNodeIP'
                  rule: '!has(self.allocatorPolicy) || self.allocatorPolicy in ["",
                    ''default''] || !((has(self.useNodeIP) && self.useNodeIP) || (has(self.ipv4)
                    && self.ipv4 != "") || (has(self.ipv6) && self.ipv6 != ""))'
              exceptSubnet:
                description: ExceptSubnet lists destinations that the policy does
                  not cover, as CIDRs or addresses.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: write a CIDR or an address, such as 192.0.2.0/24, fd00::/64
                      or 192.0.2.1
                    rule: isCIDR(self.trim()) || isIP(self.trim())
                maxItems: 4096
                type: array
              failurePolicy:
                default: Drop
                description: |-
                  FailurePolicy says what happens to a connection that has no live gateway. Drop drops it.
                  NodeSNAT sends it from the pod's own node, with that node's address. Immutable.
                enum:
                - Drop
                - NodeSNAT
                maxLength: 16
                type: string
              priority:
                description: |-
                  Priority decides between policies that cover a connection: the lowest number wins, then a
                  cluster policy, then the older, then the first by name. The default is 1000 for an
                  EgressPolicy and 32768 for an EgressClusterPolicy. Only a cluster policy may take 0.
                format: int32
                maximum: 65536
                minimum: 0
                type: integer
            required:
            - appliedTo
            type: object
            x-kubernetes-validations:
            - fieldPath: .appliedTo.namespaceSelector
              message: 'an EgressPolicy covers only its own namespace: remove namespaceSelector,
                or use an EgressClusterPolicy'
              rule: '!has(self.appliedTo.namespaceSelector)'
            - fieldPath: .egressIP.allocatorPolicy
              message: 'perNamespace is for an EgressClusterPolicy: use rr to give
                this policy an address of its own'
              rule: '!has(self.egressIP) || !has(self.egressIP.allocatorPolicy) ||
                self.egressIP.allocatorPolicy != ''perNamespace'''
            - fieldPath: .priority
              message: 'priority 0 is for an EgressClusterPolicy: use 1 to 65536,
                or leave it out for 1000'
              rule: '!has(self.priority) || self.priority > 0'
            - fieldPath: .egressGatewayName
              message: 'egressGatewayName is immutable: delete the policy and create
                it again'
              rule: '(has(self.egressGatewayName) ? self.egressGatewayName : "") ==
                (has(oldSelf.egressGatewayName) ? oldSelf.egressGatewayName : "")'
            - fieldPath: .egressIP.ipv4
              message: 'egressIP.ipv4 is immutable: delete the policy and create it
                again'
              rule: '(has(self.egressIP) && has(self.egressIP.ipv4) ? self.egressIP.ipv4
                : "") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.ipv4) ? oldSelf.egressIP.ipv4
                : "")'
            - fieldPath: .egressIP.ipv6
              message: 'egressIP.ipv6 is immutable: delete the policy and create it
                again'
              rule: '(has(self.egressIP) && has(self.egressIP.ipv6) ? self.egressIP.ipv6
                : "") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.ipv6) ? oldSelf.egressIP.ipv6
                : "")'
            - fieldPath: .egressIP.useNodeIP
              message: 'egressIP.useNodeIP is immutable: delete the policy and create
                it again'
              rule: '(has(self.egressIP) && has(self.egressIP.useNodeIP) ? self.egressIP.useNodeIP
                : false) == (has(oldSelf.egressIP) && has(oldSelf.egressIP.useNodeIP)
                ? oldSelf.egressIP.useNodeIP : false)'
            - fieldPath: .egressIP.allocatorPolicy
              message: 'egressIP.allocatorPolicy is immutable: delete the policy and
                create it again'
              rule: '(has(self.egressIP) && has(self.egressIP.allocatorPolicy) ? self.egressIP.allocatorPolicy
                : "") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.allocatorPolicy)
                ? oldSelf.egressIP.allocatorPolicy : "")'
            - fieldPath: .failurePolicy
              message: 'failurePolicy is immutable: delete the policy and create it
                again'
              rule: self.failurePolicy == oldSelf.failurePolicy
          status:
            description: Status says what the policy was given and whether it works.
            properties:
              appliedGeneration:
                description: AppliedGeneration is the newest generation that was Ready.
                format: int64
                type: integer
              conditions:
                description: Conditions has Ready, which is true when packets flow,
                  and warnings while they apply.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              eip:
                description: EIP is the address that the policy's traffic leaves with.
                properties:
                  ipv4:
                    description: IPv4 is the IPv4 address.
                    maxLength: 64
                    type: string
                  ipv6:
                    description: IPv6 is the IPv6 address.
                    maxLength: 64
                    type: string
                type: object
              gateway:
                description: Gateway is the gateway that the policy names or was given.
                maxLength: 253
                type: string
              namespaces:
                description: |-
                  Namespaces counts the namespaces of a perNamespace policy. Their addresses are in
                  EgressAddress objects.
                properties:
                  selected:
                    description: Selected is how many namespaces the policy selects.
                    format: int32
                    type: integer
                  withoutAddress:
                    description: WithoutAddress is how many of them have no address.
                    format: int32
                    type: integer
                required:
                - selected
                - withoutAddress
                type: object
              node:
                description: Node holds the address.
                maxLength: 253
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: outflow/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: egressqueries.egressgateway.spidernet.io
spec:
  group: egressgateway.spidernet.io
  names:
    kind: EgressQuery
    listKind: EgressQueryList
    plural: egressqueries
    singular: egressquery
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .status.done
      name: Done
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          EgressQuery is a question from an operator's command to one node's agent. The command creates
          it, watches the answer pass through its status, and deletes it. Whoever may create these can see
          the flows and connections of every namespace.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the question.
            properties:
              arrival:
                description: Arrival asks what becomes of a packet that another node
                  sends through the tunnel.
                properties:
                  from:
                    description: From is the node that sends it.
                    maxLength: 253
                    type: string
                  packet:
                    description: Packet is what the tunnel carries.
                    properties:
                      destination:
                        description: Destination is the far end's address.
                        maxLength: 64
                        type: string
                      port:
                        description: Port is the far end's port.
                        maximum: 65535
                        minimum: 0
                        type: integer
                      protocol:
                        description: Protocol is the IP protocol's number.
                        maximum: 255
                        minimum: 0
                        type: integer
                      source:
                        description: Source is the pod's address. A trace finds it
                          from the pod.
                        maxLength: 64
                        type: string
                      sourcePort:
                        description: SourcePort is the pod's port.
                        maximum: 65535
                        minimum: 0
                        type: integer
                    required:
                    - destination
                    - protocol
                    type: object
                  tunnelID:
                    description: 'TunnelID is the Geneve key: the id of an address
                      or a gateway pod.'
                    format: int32
                    maximum: 8388607
                    minimum: 1
                    type: integer
                required:
                - from
                - packet
                - tunnelID
                type: object
              checks:
                description: Checks asks what is wrong with the node.
                type: object
              connections:
                description: Connections asks for the connections that the node translates.
                properties:
                  destination:
                    description: Destination is the far end.
                    properties:
                      address:
                        description: Address is its address. Empty means any.
                        maxLength: 64
                        type: string
                      port:
                        description: Port is its port. Zero means any.
                        maximum: 65535
                        minimum: 0
                        type: integer
                    type: object
                  limit:
                    description: Limit is the most connections to report. Zero means
                      all.
                    format: int32
                    minimum: 0
                    type: integer
                  seenAs:
                    description: SeenAs is the source that the far end sees.
                    properties:
                      address:
                        description: Address is its address. Empty means any.
                        maxLength: 64
                        type: string
                      port:
                        description: Port is its port. Zero means any.
                        maximum: 65535
                        minimum: 0
                        type: integer
                    type: object
                  sources:
                    description: Sources are pods' addresses.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 16
                    type: array
                  tunnelIDs:
                    description: TunnelIDs are those of egress addresses. Zero stands
                      for NodeSNAT.
                    items:
                      format: int32
                      maximum: 8388607
                      minimum: 0
                      type: integer
                    maxItems: 20000
                    type: array
                type: object
              flows:
                description: Flows asks for the bridge's flows, groups and meters.
                properties:
                  active:
                    description: Active selects the entries that have counted a packet.
                    type: boolean
                  address:
                    description: Address selects the entries of an egress address.
                    maxLength: 64
                    type: string
                  pod:
                    description: Pod selects the entries that a pod's packets can
                      meet.
                    properties:
                      name:
                        description: Name is the object's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: Namespace is empty for an EgressClusterPolicy.
                        maxLength: 63
                        type: string
                    required:
                    - name
                    type: object
                  policy:
                    description: Policy selects the entries of a policy, its pods
                      and its addresses.
                    properties:
                      name:
                        description: Name is the object's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: Namespace is empty for an EgressClusterPolicy.
                        maxLength: 63
                        type: string
                    required:
                    - name
                    type: object
                  tables:
                    description: Tables selects the flows of these tables, by number.
                    items:
                      format: int32
                      maximum: 253
                      minimum: 0
                      type: integer
                    maxItems: 254
                    type: array
                type: object
              node:
                description: Node is the node whose agent is asked.
                maxLength: 253
                minLength: 1
                type: string
              senders:
                description: Senders asks which pod of the node, under which policy,
                  sends each of these packets.
                items:
                  description: Packet is the first packet of a connection.
                  properties:
                    destination:
                      description: Destination is the far end's address.
                      maxLength: 64
                      type: string
                    port:
                      description: Port is the far end's port.
                      maximum: 65535
                      minimum: 0
                      type: integer
                    protocol:
                      description: Protocol is the IP protocol's number.
                      maximum: 255
                      minimum: 0
                      type: integer
                    source:
                      description: Source is the pod's address. A trace finds it from
                        the pod.
                      maxLength: 64
                      type: string
                    sourcePort:
                      description: SourcePort is the pod's port.
                      maximum: 65535
                      minimum: 0
                      type: integer
                  required:
                  - destination
                  - protocol
                  type: object
                maxItems: 4096
                type: array
              trace:
                description: Trace asks what becomes of a packet from a pod of the
                  node.
                properties:
                  packet:
                    description: Packet is what it sends.
                    properties:
                      destination:
                        description: Destination is the far end's address.
                        maxLength: 64
                        type: string
                      port:
                        description: Port is the far end's port.
                        maximum: 65535
                        minimum: 0
                        type: integer
                      protocol:
                        description: Protocol is the IP protocol's number.
                        maximum: 255
                        minimum: 0
                        type: integer
                      source:
                        description: Source is the pod's address. A trace finds it
                          from the pod.
                        maxLength: 64
                        type: string
                      sourcePort:
                        description: SourcePort is the pod's port.
                        maximum: 65535
                        minimum: 0
                        type: integer
                    required:
                    - destination
                    - protocol
                    type: object
                  pod:
                    description: Pod sends the packet.
                    properties:
                      name:
                        description: Name is the object's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: Namespace is empty for an EgressClusterPolicy.
                        maxLength: 63
                        type: string
                    required:
                    - name
                    type: object
                required:
                - packet
                - pod
                type: object
            required:
            - node
            type: object
            x-kubernetes-validations:
            - message: 'a query cannot be changed: create another'
              rule: self == oldSelf
            - message: set exactly one of trace, arrival, flows, connections, senders
                and checks
              rule: '[has(self.trace), has(self.arrival), has(self.flows), has(self.connections),
                has(self.senders), has(self.checks)].exists_one(set, set)'
          status:
            description: Status is the latest page of the answer.
            properties:
              data:
                description: Data is this page's share of the answer.
                format: byte
                type: string
              done:
                description: Done is true on the last page.
                type: boolean
              error:
                description: Error, on the last page, says why the answer is incomplete.
                maxLength: 32768
                type: string
              page:
                description: Page counts from 1. An agent that is still working writes
                  a page every second.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.node
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: outflow/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: egresstunnels.egressgateway.spidernet.io
spec:
  group: egressgateway.spidernet.io
  names:
    categories:
    - outflow
    kind: EgressTunnel
    listKind: EgressTunnelList
    plural: egresstunnels
    shortNames:
    - egt
    singular: egresstunnel
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.endpoint
      name: Endpoint
      type: string
    - jsonPath: .metadata.labels.egressgateway\.spidernet\.io/gateway
      name: Gateway
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.down
      name: Down
      type: string
    - jsonPath: .spec.awaySince
      name: Away
      type: date
    - jsonPath: .spec.id
      name: ID
      priority: 1
      type: integer
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          EgressTunnel is one node's end of the tunnels, and is named after the node. The controller
          writes the spec and the node's agent writes the status.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what the controller knows of the node.
            properties:
              awaySince:
                description: |-
                  AwaySince is the last renewal of the agent's Lease, set while that Lease has lapsed. The
                  status is then out of date.
                format: date-time
                type: string
              endpoint:
                description: 'Endpoint is the address that the node''s tunnels use:
                  its first internal address.'
                maxLength: 64
                type: string
              id:
                description: ID numbers the node in OpenFlow. It is unique and lasts
                  as long as the node.
                maximum: 30000
                minimum: 1
                type: integer
              nodeIP:
                description: NodeIP is what useNodeIP traffic leaves this node with.
                properties:
                  ipv4:
                    description: IPv4 is the IPv4 address.
                    maxLength: 64
                    type: string
                  ipv6:
                    description: IPv6 is the IPv6 address.
                    maxLength: 64
                    type: string
                type: object
              routes:
                description: Routes are those of the pools that this node may serve.
                  The agent keeps testing them.
                items:
                  description: Route says how a pool's traffic leaves a gateway node.
                  properties:
                    interface:
                      description: |-
                        Interface is the node's interface to leave by. The default is the one that reaches the
                        first via address, else the one that has the node's own address.
                      maxLength: 15
                      type: string
                      x-kubernetes-validations:
                      - message: write an interface's name as ip link shows it, such
                          as eth1
                        rule: self.matches('^[^/:[:space:][:cntrl:]]*$')
                    via:
                      description: Via lists the routers to send through, of either
                        family.
                      items:
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: write a router's address, with no prefix length,
                            such as 198.51.100.254
                          rule: isIP(self.trim()) && (ip(self.trim()).isGlobalUnicast()
                            || ip(self.trim()).isLinkLocalUnicast())
                      maxItems: 8
                      type: array
                    vlan:
                      description: VLAN is the 802.1Q tag to use on that interface.
                      format: int32
                      maximum: 4094
                      minimum: 0
                      type: integer
                  type: object
                maxItems: 1024
                type: array
            required:
            - id
            type: object
          status:
            default:
              phase: Pending
            description: Status is what the agent has applied, and what it sees.
            properties:
              addresses:
                description: Addresses are on the node's interfaces, and so can be
                  static addresses.
                items:
                  maxLength: 64
                  type: string
                maxItems: 4096
                type: array
              applied:
                description: Applied says how far the node's rules have followed the
                  API.
                properties:
                  addresses:
                    description: Addresses is the version for EgressAddress objects.
                    format: int64
                    minimum: 0
                    type: integer
                  clusterInfo:
                    description: ClusterInfo is the version of the EgressClusterInfo.
                    format: int64
                    minimum: 0
                    type: integer
                  clusterPolicies:
                    description: ClusterPolicies is the version for EgressClusterPolicy
                      objects.
                    format: int64
                    minimum: 0
                    type: integer
                  policies:
                    description: Policies is the version for EgressPolicy objects.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              down:
                description: |-
                  Down lists the other gateway nodes that are dead, cut off from this node, or withdrawn.
                  A gateway in neither list has a session that is still starting.
                items:
                  maxLength: 253
                  type: string
                maxItems: 30000
                type: array
              linked:
                description: Linked has the tunnel ids of the gateway pods that have
                  their link to the bridge.
                items:
                  format: int32
                  maximum: 8388607
                  minimum: 0
                  type: integer
                maxItems: 1000
                type: array
              message:
                description: Message says why the phase is not Ready.
                maxLength: 1000
                type: string
              phase:
                description: Phase is Pending, Ready, Withdrawn or Failed.
                enum:
                - Pending
                - Ready
                - Withdrawn
                - Failed
                type: string
              problems:
                description: Problems are what the agent cannot do.
                items:
                  description: |-
                    Problem is something that an agent cannot do. It concerns one policy or one hop, or, naming
                    neither, every policy.
                  properties:
                    hop:
                      description: Hop is the tunnel id of the next hop that this
                        node cannot reach or link.
                      format: int32
                      maximum: 8388607
                      minimum: 0
                      type: integer
                    message:
                      description: Message gives the cause and the cure.
                      maxLength: 1000
                      type: string
                    policy:
                      description: Policy is the policy that does not work on this
                        node.
                      properties:
                        forNamespace:
                          description: ForNamespace is the namespace that a perNamespace
                            policy has this address for.
                          maxLength: 253
                          type: string
                        name:
                          description: Name is the policy's name.
                          maxLength: 253
                          type: string
                        namespace:
                          description: Namespace is the policy's namespace. It is
                            empty for an EgressClusterPolicy.
                          maxLength: 253
                          type: string
                      required:
                      - name
                      type: object
                    reason:
                      description: Reason is the cause in one word, for a condition.
                      maxLength: 128
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                maxItems: 64
                type: array
              routes:
                description: Routes has the state of each route of the spec.
                items:
                  description: RouteState says whether a node can use a route.
                  properties:
                    fault:
                      description: Fault says why the node cannot use the route. It
                        is empty if the node can.
                      maxLength: 1000
                      type: string
                    route:
                      description: Route is the route, as text.
                      maxLength: 1000
                      type: string
                  required:
                  - route
                  type: object
                maxItems: 200
                type: array
              up:
                description: Up lists the other gateway nodes whose BFD sessions forward.
                items:
                  maxLength: 253
                  type: string
                maxItems: 30000
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: outflow/templates/agent-access.yaml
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
# Source: outflow/templates/controller-access.yaml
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
# Source: outflow/templates/operator-access.yaml
# Roles for people and for Prometheus. The chart binds no person to them.
# outflow status, and what the other commands can tell without asking a node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-viewer}
rules:
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressgateways, egresspolicies, egressclusterpolicies, egressaddresses, egresstunnels, egressclusterinfos]
  verbs: [get, list, watch]
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [outflow-controller], verbs: [list, watch]}
---
# Source: outflow/templates/operator-access.yaml
# Every command but drain and undrain, which also patch a Node. It sees all namespaces' connections.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-operator}
rules:
- apiGroups: [egressgateway.spidernet.io]
  resources: [egressgateways, egresspolicies, egressclusterpolicies, egressaddresses, egresstunnels, egressclusterinfos]
  verbs: [get, list, watch]
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [outflow-controller], verbs: [list, watch]}
- {apiGroups: [egressgateway.spidernet.io], resources: [egressqueries], verbs: [create, watch, delete]}
- {apiGroups: [""], resources: [namespaces, pods], verbs: [get, list]}
---
# Source: outflow/templates/operator-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outflow-metrics}
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
---
# Source: outflow/templates/agent-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outflow-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outflow-agent}
subjects: [{kind: ServiceAccount, name: outflow-agent, namespace: "outflow-system"}]
---
# Source: outflow/templates/controller-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outflow-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: outflow-controller}
subjects: [{kind: ServiceAccount, name: outflow-controller, namespace: "outflow-system"}]
---
# Source: outflow/templates/agent-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outflow-agent, namespace: "outflow-system"}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, patch]
---
# Source: outflow/templates/controller-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outflow-controller, namespace: "outflow-system"}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, delete]
---
# Source: outflow/templates/agent-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outflow-agent, namespace: "outflow-system"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outflow-agent}
subjects: [{kind: ServiceAccount, name: outflow-agent, namespace: "outflow-system"}]
---
# Source: outflow/templates/controller-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outflow-controller, namespace: "outflow-system"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outflow-controller}
subjects: [{kind: ServiceAccount, name: outflow-controller, namespace: "outflow-system"}]
---
# Source: outflow/templates/agent.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: outflow-agent
  namespace: "outflow-system"
  labels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: agent}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: agent}
  # A node has one agent at a time. Its datapath runs on between the two.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: agent}
    spec:
      serviceAccountName: outflow-agent
      hostNetwork: true
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      terminationGracePeriodSeconds: 5
      containers:
      - name: agent
        image: "outflow:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - agent
        - --namespace=outflow-system
        - --health-address=127.0.0.1:9691
        - --tunnel-port=6091
        - --bfd-interval=100ms
        - --gateway-lease=10s
        - "--state-dir=/var/lib/outflow"
        - --cni-conf-dir=/host/cni/net.d
        - --cni-bin-dir=/host/cni/bin
        - --cni-cache-dir=/host/cni/results
        - "--ovs-rundir=/host/run/antrea/openvswitch"
        - "--ovs-rundir=/host/run/openvswitch"
        - --ovs-rundir=/run/outflow/ovs
        - --cilium-socket=/host/run/cilium/cilium.sock
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: OUTFLOW_PROC_SYS_NET, value: /host/proc/sys/net}
        securityContext:
          runAsUser: 0
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW, DAC_OVERRIDE, SYS_ADMIN]}
          seccompProfile: {type: RuntimeDefault}
          seLinuxOptions: {type: spc_t}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 9691, path: /healthz}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 150
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 9691, path: /healthz}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 9691, path: /readyz}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {"requests":{"cpu":"50m","memory":"64Mi"}}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        # The agent tells the CNI plugin these two paths, so they are the same as on the host.
        - {name: state, mountPath: "/var/lib/outflow"}
        - {name: run, mountPath: /run/outflow}
        - {name: cni-conf, mountPath: /host/cni/net.d}
        - {name: cni-bin, mountPath: /host/cni/bin}
        - {name: cni-cache, mountPath: /host/cni/results}
        # A mount of Open vSwitch's own directory would go stale when its service makes it anew.
        - {name: host-run, mountPath: /host/run, readOnly: true, mountPropagation: HostToContainer}
        # A container's own /proc/sys is read-only.
        - {name: sysctls, mountPath: /host/proc/sys/net}
        - {name: xtables-lock, mountPath: /run/xtables.lock}
        - {name: netns, mountPath: /run/netns, readOnly: true, mountPropagation: HostToContainer}
      volumes:
      - {name: state, hostPath: {path: "/var/lib/outflow", type: DirectoryOrCreate}}
      - {name: run, hostPath: {path: /run/outflow, type: DirectoryOrCreate}}
      - {name: cni-conf, hostPath: {path: "/etc/cni/net.d", type: DirectoryOrCreate}}
      - {name: cni-bin, hostPath: {path: "/opt/cni/bin", type: DirectoryOrCreate}}
      - {name: cni-cache, hostPath: {path: /var/lib/cni/results, type: DirectoryOrCreate}}
      - {name: host-run, hostPath: {path: /run, type: Directory}}
      - {name: sysctls, hostPath: {path: /proc/sys/net, type: Directory}}
      - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
      - {name: netns, hostPath: {path: /run/netns, type: DirectoryOrCreate}}
---
# Source: outflow/templates/ovs.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: outflow-ovs
  namespace: "outflow-system"
  labels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: ovs}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: ovs}
  # A restart interrupts the node's covered traffic, so an upgrade never causes one.
  updateStrategy: {type: OnDelete}
  template:
    metadata:
      labels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: ovs}
    spec:
      automountServiceAccountToken: false
      hostNetwork: true
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      containers:
      - name: ovs
        image: "outflow:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - ovs
        - --cni-conf-dir=/host/cni/net.d
        - --systemd-dir=/host/systemd
        env:
        - {name: OVS_RUNDIR, value: /run/outflow/ovs} # for the tools, in `kubectl exec`
        securityContext:
          runAsUser: 0
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW, SYS_NICE]}
          seccompProfile: {type: RuntimeDefault}
          seLinuxOptions: {type: spc_t}
        resources: {"requests":{"cpu":"50m","memory":"96Mi"}}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: run, mountPath: /run/outflow}
        - {name: cni-conf, mountPath: /host/cni/net.d, readOnly: true}
        - {name: systemd, mountPath: /host/systemd, readOnly: true}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: run, hostPath: {path: /run/outflow, type: DirectoryOrCreate}}
      - {name: cni-conf, hostPath: {path: "/etc/cni/net.d", type: DirectoryOrCreate}}
      - {name: systemd, hostPath: {path: /etc/systemd/system, type: DirectoryOrCreate}}
      - {name: tmp, emptyDir: {}}
---
# Source: outflow/templates/controller.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outflow-controller
  namespace: "outflow-system"
  labels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: controller}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: controller}
  # Replicas on one node would want the same port, and there may be no node to spare.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: controller}
    spec:
      serviceAccountName: outflow-controller
      hostNetwork: true
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations:
      - {key: egressgateway.spidernet.io/agent-not-ready, operator: Exists}
      - {"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}
      - {"effect":"NoSchedule","key":"node.kubernetes.io/not-ready","operator":"Exists"}
      - {"key":"CriticalAddonsOnly","operator":"Exists"}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app.kubernetes.io/name: outflow, app.kubernetes.io/component: controller}
      containers:
      - name: controller
        image: "outflow:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - controller
        - --namespace=outflow-system
        - --health-address=127.0.0.1:9692
        securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 9692, path: /healthz}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 150
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 9692, path: /healthz}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 9692, path: /readyz}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {"requests":{"cpu":"50m","memory":"96Mi"}}
        terminationMessagePolicy: FallbackToLogsOnError
---
# Source: outflow/templates/agent-access.yaml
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
    expression: request.userInfo.username == 'system:serviceaccount:outflow-system:outflow-agent'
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
# Source: outflow/templates/controller-access.yaml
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
    expression: request.userInfo.username == 'system:serviceaccount:outflow-system:outflow-controller'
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
# Source: outflow/templates/agent-access.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: outflow-agent-own-node}
spec:
  policyName: outflow-agent-own-node
  validationActions: [Deny]
---
# Source: outflow/templates/controller-access.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: outflow-controller-taint-only}
spec:
  policyName: outflow-controller-taint-only
  validationActions: [Deny]
