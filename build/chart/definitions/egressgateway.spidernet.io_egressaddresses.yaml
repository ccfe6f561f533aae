---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
