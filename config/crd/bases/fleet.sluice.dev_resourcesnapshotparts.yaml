---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: resourcesnapshotparts.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    kind: ResourceSnapshotPart
    listKind: ResourceSnapshotPartList
    plural: resourcesnapshotparts
    singular: resourcesnapshotpart
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ResourceSnapshotPart is a piece of a ResourceSnapshot that is too large for one object. Sluice
          writes it, and it never changes.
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
            description: spec is the piece.
            properties:
              content:
                description: content follows that of the snapshot, or of the part
                  before.
                format: byte
                type: string
            required:
            - content
            type: object
            x-kubernetes-validations:
            - message: a ResourceSnapshotPart cannot be changed
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
