---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: captclustertemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - sluice
    - cluster-api
    kind: CAPTClusterTemplate
    listKind: CAPTClusterTemplateList
    plural: captclustertemplates
    singular: captclustertemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.region
      name: Region
      type: string
    - jsonPath: .spec.template.spec.vpcTemplateRef.name
      name: Template
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: CAPTClusterTemplate is what a ClusterClass makes CAPTClusters
          from.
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
            description: spec contains the template.
            properties:
              template:
                description: template is copied into each CAPTCluster.
                properties:
                  metadata:
                    description: metadata of each CAPTCluster.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: annotations of each object.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: labels of each object.
                        type: object
                    type: object
                  spec:
                    description: spec of each CAPTCluster.
                    properties:
                      applyPolicy:
                        description: applyPolicy says which plans wait for approval.
                        enum:
                        - Manual
                        - Automatic
                        type: string
                      controlPlaneEndpoint:
                        description: controlPlaneEndpoint is for Cluster API, which
                          copies it to the Cluster. Sluice does not wait for it.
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
                        description: driftCheckInterval is how long after a run to
                          plan again, such as 6h.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s, such as 30m
                            or 6h
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      existingVpcId:
                        description: existingVpcId is a VPC to use instead. Sluice
                          neither checks, changes nor destroys it.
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
                        - message: a name has letters, digits, _ and -, and starts
                            with a letter or _
                          rule: self.all(k, k.matches('^[A-Za-z_][-A-Za-z0-9_]*$'))
                        - message: cluster_name, vpc_name, region and WORKSPACE_NAME
                            are set by Sluice
                          rule: '![''cluster_name'', ''vpc_name'', ''region'', ''WORKSPACE_NAME''].exists(k,
                            k in self)'
                      vpcConfig:
                        description: vpcConfig tunes the VPC that vpcTemplateRef builds.
                        properties:
                          name:
                            description: name becomes the variable `vpc_name`. The
                              default is `<CAPTCluster name>-vpc`.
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
                            description: labels are only for writeConnectionSecretToRef,
                              and are added to that Secret.
                            maxProperties: 32
                            type: object
                          name:
                            description: name of the object.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace may be left out. If given, it must
                              be the namespace of the object that refers.
                            maxLength: 63
                            type: string
                          type:
                            description: 'type is only for writeConnectionSecretToRef:
                              the type of that Secret. It cannot change while the
                              Secret exists.'
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - region
                    type: object
                    x-kubernetes-validations:
                    - message: give exactly one of vpcTemplateRef and existingVpcId
                      rule: has(self.vpcTemplateRef) != has(self.existingVpcId)
                    - fieldPath: .retainVpcOnDelete
                      message: is only for vpcTemplateRef; an existing VPC is never
                        destroyed
                      rule: '!has(self.existingVpcId) || !has(self.retainVpcOnDelete)
                        || !self.retainVpcOnDelete'
                required:
                - spec
                type: object
            required:
            - template
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources: {}
