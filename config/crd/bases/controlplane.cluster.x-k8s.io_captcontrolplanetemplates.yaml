---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: captcontrolplanetemplates.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - sluice
    - cluster-api
    kind: CAPTControlPlaneTemplate
    listKind: CAPTControlPlaneTemplateList
    plural: captcontrolplanetemplates
    singular: captcontrolplanetemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.workspaceTemplateRef.name
      name: Template
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: CAPTControlPlaneTemplate is what a ClusterClass makes CAPTControlPlanes
          from. Their version comes from the Cluster's topology.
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
                description: template is copied into each CAPTControlPlane.
                properties:
                  metadata:
                    description: metadata of each CAPTControlPlane.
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
                    description: spec of each CAPTControlPlane.
                    properties:
                      applyPolicy:
                        description: applyPolicy says which plans wait for approval.
                        enum:
                        - Manual
                        - Automatic
                        type: string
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
                      retainWorkspaceOnDelete:
                        description: retainWorkspaceOnDelete keeps the control plane
                          and its state when this object or its Cluster goes.
                        type: boolean
                      variables:
                        additionalProperties:
                          type: string
                        description: |-
                          variables are passed to the template, beside `cluster_name`, `kubernetes_version`, and the
                          CAPTCluster's `region` and outputs. They win over those outputs. A change gives a plan.
                        maxProperties: 100
                        type: object
                        x-kubernetes-validations:
                        - message: a name has letters, digits, _ and -, and starts
                            with a letter or _
                          rule: self.all(k, k.matches('^[A-Za-z_][-A-Za-z0-9_]*$'))
                        - message: cluster_name, kubernetes_version and WORKSPACE_NAME
                            are set by Sluice
                          rule: '![''cluster_name'', ''kubernetes_version'', ''WORKSPACE_NAME''].exists(k,
                            k in self)'
                      workspaceTemplateRef:
                        description: |-
                          workspaceTemplateRef names the WorkspaceTemplate. Its module must have the output `endpoint`, and
                          the sensitive output `kubeconfig`.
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
                    - workspaceTemplateRef
                    type: object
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
