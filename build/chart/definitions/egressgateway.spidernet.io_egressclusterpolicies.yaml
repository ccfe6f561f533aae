---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
