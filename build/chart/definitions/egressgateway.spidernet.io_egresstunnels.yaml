---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
