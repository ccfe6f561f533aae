---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
