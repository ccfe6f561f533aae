---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
