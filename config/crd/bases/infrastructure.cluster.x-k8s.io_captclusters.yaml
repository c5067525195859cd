---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: captclusters.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - sluice
    - cluster-api
    kind: CAPTCluster
    listKind: CAPTClusterList
    plural: captclusters
    singular: captcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.region
      name: Region
      type: string
    - jsonPath: .status.vpcId
      name: VPC
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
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
          CAPTCluster is a Cluster API infrastructure cluster. Its VPC is built from a WorkspaceTemplate,
          and only while a Cluster owns it or names it in `spec.infrastructureRef`.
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
            description: spec says where the VPC comes from.
            properties:
              applyPolicy:
                description: applyPolicy says which plans wait for approval.
                enum:
                - Manual
                - Automatic
                type: string
              controlPlaneEndpoint:
                description: controlPlaneEndpoint is for Cluster API, which copies
                  it to the Cluster. Sluice does not wait for it.
                properties:
                  host:
                    description: host is a name or an address.
                    maxLength: 512
                    type: string
                  port:
                    description: port is a TCP port.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                type: object
              driftCheckInterval:
                description: driftCheckInterval is how long after a run to plan again,
                  such as 6h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 30m or 6h
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                    && duration(self) >= duration('1s')
              existingVpcId:
                description: existingVpcId is a VPC to use instead. Sluice neither
                  checks, changes nor destroys it.
                maxLength: 63
                pattern: ^vpc-[-0-9a-z]+$
                type: string
              region:
                description: |-
                  region is the AWS region, such as us-west-2. It reaches the provider as AWS_REGION, and
                  cannot be changed.
                maxLength: 63
                pattern: ^[a-z0-9]+(-[a-z0-9]+)*$
                type: string
              retainVpcOnDelete:
                description: |-
                  retainVpcOnDelete keeps the VPC and its state when this object or its Cluster goes. A later
                  CAPTCluster of the same name takes them over.
                type: boolean
              variables:
                additionalProperties:
                  type: string
                description: |-
                  variables are passed to the template, beside `cluster_name`, `vpc_name` and `region`.
                  `environment` is `production` unless it is given. A change gives a plan.
                maxProperties: 100
                type: object
                x-kubernetes-validations:
                - message: a name has letters, digits, _ and -, and starts with a
                    letter or _
                  rule: self.all(k, k.matches('^[A-Za-z_][-A-Za-z0-9_]*$'))
                - message: cluster_name, vpc_name, region and WORKSPACE_NAME are set
                    by Sluice
                  rule: '![''cluster_name'', ''vpc_name'', ''region'', ''WORKSPACE_NAME''].exists(k,
                    k in self)'
              vpcConfig:
                description: vpcConfig tunes the VPC that vpcTemplateRef builds.
                properties:
                  name:
                    description: name becomes the variable `vpc_name`. The default
                      is `<CAPTCluster name>-vpc`.
                    maxLength: 255
                    type: string
                type: object
              vpcTemplateRef:
                description: |-
                  vpcTemplateRef names the WorkspaceTemplate that builds the VPC. Its module must have the
                  output `vpc_id`. Naming another one later gives a plan.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: labels are only for writeConnectionSecretToRef, and
                      are added to that Secret.
                    maxProperties: 32
                    type: object
                  name:
                    description: name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: namespace may be left out. If given, it must be the
                      namespace of the object that refers.
                    maxLength: 63
                    type: string
                  type:
                    description: 'type is only for writeConnectionSecretToRef: the
                      type of that Secret. It cannot change while the Secret exists.'
                    maxLength: 253
                    type: string
                required:
                - name
                type: object
            required:
            - region
            type: object
            x-kubernetes-validations:
            - fieldPath: .region
              message: cannot be changed; create another CAPTCluster
              rule: self.region == oldSelf.region
            - fieldPath: .existingVpcId
              message: cannot be set, changed or removed later; create another CAPTCluster
              rule: has(self.existingVpcId) == has(oldSelf.existingVpcId) && (!has(self.existingVpcId)
                || self.existingVpcId == oldSelf.existingVpcId)
            - message: give exactly one of vpcTemplateRef and existingVpcId
              rule: has(self.vpcTemplateRef) != has(self.existingVpcId)
            - fieldPath: .retainVpcOnDelete
              message: is only for vpcTemplateRef; an existing VPC is never destroyed
              rule: '!has(self.existingVpcId) || !has(self.retainVpcOnDelete) || !self.retainVpcOnDelete'
          status:
            default: {}
            description: status says whether the VPC exists, and what it is waiting
              for.
            properties:
              conditions:
                description: conditions are WaitingForCluster, VPCReady, VPCSynced,
                  Paused and Ready, and Deleting during a deletion.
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failureDomains:
                description: failureDomains are from the module's output `failure_domains`,
                  a list of names, if it has one.
                items:
                  description: FailureDomain is a zone that Cluster API can spread
                    Machines over.
                  properties:
                    controlPlane:
                      description: controlPlane says that it suits control plane Machines
                        too.
                      type: boolean
                    name:
                      description: name of the zone.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              initialization:
                description: initialization tells Cluster API that it may go on.
                properties:
                  provisioned:
                    description: provisioned turns true with the first vpcId, and
                      is never unset.
                    type: boolean
                type: object
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              orphanedSince:
                description: orphanedSince is when the VPC was found to have no Cluster.
                  The grace period counts from it.
                format: date-time
                type: string
              ready:
                description: ready is true while there is a vpcId.
                type: boolean
              vpcId:
                description: vpcId is the VPC's id, while there is one.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
