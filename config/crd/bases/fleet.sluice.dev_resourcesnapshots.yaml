---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: resourcesnapshots.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: ResourceSnapshot
    listKind: ResourceSnapshotList
    plural: resourcesnapshots
    singular: resourcesnapshot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.placementName
      name: Placement
      type: string
    - jsonPath: .spec.index
      name: Index
      type: integer
    - jsonPath: .spec.objectCount
      name: Objects
      type: integer
    - jsonPath: .spec.version
      name: Version
      priority: 1
      type: string
    - jsonPath: .spec.digest
      name: Digest
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ResourceSnapshot is the content of a Placement at one moment. Sluice writes it, as
          `<placement>-<index>`, and it never changes.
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
            description: spec is the content.
            properties:
              chartCount:
                description: chartCount is the number of charts in content.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              content:
                description: content is the objects, encoded.
                format: byte
                type: string
              digest:
                description: |-
                  digest is the SHA-256 of content before compression, as `sha256:<hex>`. That of an encrypted
                  snapshot is keyed, as `hmac-sha256:<hex>`.
                maxLength: 128
                type: string
              formatVersion:
                description: |-
                  formatVersion says how content is encoded. Version 1 is a gzipped JSON object with the
                  fields `defaultNamespace`, `objects`, `overrides` and `healthRules`. Version 2 adds
                  `version` and `ignoreFields`, and its patches mean what they mean to kustomize. Version 3 adds
                  `charts`, honours hooks and waves, and may have parts and be encrypted.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              index:
                description: index numbers a Placement's snapshots, from 1.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              keyID:
                description: keyID is set if content is encrypted. It identifies the
                  Placement's key.
                maxLength: 64
                type: string
              objectCount:
                description: objectCount is the number of objects in content, without
                  those that charts render.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              overrides:
                description: overrides say whom each of the overrides in content is
                  for.
                items:
                  description: OverrideSummary is an override without its patches.
                  properties:
                    targetSelector:
                      description: targetSelector picks the SyncTargets that get the
                        patches.
                      properties:
                        matchExpressions:
                          description: matchExpressions must all match.
                          items:
                            description: LabelRequirement is one test of a label.
                            properties:
                              key:
                                description: key is the label to test.
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: operator is In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values are what In and NotIn compare
                                  with.
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 10000
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .values
                              message: In and NotIn need values; Exists and DoesNotExist
                                take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: matchLabels must all be present, with these
                            values.
                          maxProperties: 32
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    variables:
                      description: variables are those that the patches use.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - targetSelector
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              parts:
                description: parts name the ResourceSnapshotParts in which content
                  continues, in order.
                items:
                  maxLength: 253
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              placementName:
                description: placementName is the Placement that this was taken from.
                maxLength: 63
                type: string
              sources:
                description: sources say which commits, artifacts and charts the snapshot
                  was taken from.
                items:
                  description: SourceRevision says what a source was when it was read.
                  properties:
                    index:
                      description: index is the source's position in the Placement,
                        from 0.
                      format: int32
                      type: integer
                    revision:
                      description: revision is the commit, or the digest of the artifact
                        or the packaged chart.
                      maxLength: 255
                      type: string
                    url:
                      description: url is the server's, for a source that has one.
                      maxLength: 2400
                      type: string
                    version:
                      description: version is the chart's version, or else the tag,
                        or else the start of the revision.
                      maxLength: 255
                      type: string
                  required:
                  - index
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              variables:
                description: variables are those that the objects and the values use,
                  such as `vars.tier` or `vars.size:int`.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              version:
                description: version names the release for people, as it was named
                  when the snapshot was taken.
                maxLength: 255
                type: string
            required:
            - content
            - digest
            - formatVersion
            - index
            - objectCount
            - placementName
            type: object
            x-kubernetes-validations:
            - message: a ResourceSnapshot cannot be changed
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
