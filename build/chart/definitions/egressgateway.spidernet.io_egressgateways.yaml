---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
