---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deliveries.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: Delivery
    listKind: DeliveryList
    plural: deliveries
    singular: delivery
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.placementName
      name: Placement
      type: string
    - jsonPath: .spec.targetName
      name: Target
      type: string
    - jsonPath: .spec.resourceSnapshotIndex
      name: Snapshot
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .status.corrections.count
      name: Corrections
      priority: 1
      type: integer
    - jsonPath: .spec.runName
      name: Run
      priority: 1
      type: string
    - jsonPath: .spec.state
      name: State
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Delivery tells one syncer which snapshot of one Placement to apply, and carries its report.
          Sluice writes it. Deleting it removes nothing from the cluster.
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
            description: spec is what the cluster should have.
            properties:
              adoptionPolicy:
                description: adoptionPolicy is the Placement's, as the run found it.
                enum:
                - Never
                - Always
                type: string
              applyDeadline:
                description: |-
                  applyDeadline is when the run gives up on the cluster. After it, a syncer begins no write to
                  apply, prune or remove an object, so a slow cluster does not pick up a halted release. Skipping
                  the cluster, or superseding the run, brings it forward.
                format: date-time
                pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                type: string
              driftPolicy:
                description: driftPolicy is the Placement's, as the run found it.
                enum:
                - Correct
                - Report
                - Ignore
                type: string
              lastHealthy:
                description: |-
                  lastHealthy is the content that was last healthy on the cluster before this one. A rollback
                  returns to it.
                properties:
                  overrides:
                    description: overrides are the positions, from 0, of the snapshot's
                      overrides that selected the cluster.
                    items:
                      format: int32
                      maximum: 99
                      minimum: 0
                      type: integer
                    type: array
                    x-kubernetes-list-type: atomic
                  resourceSnapshotDigest:
                    description: |-
                      resourceSnapshotDigest, when set, must match the snapshot's. A Placement that was re-created
                      numbers its snapshots afresh, so the index alone could name other content.
                    type: string
                  resourceSnapshotIndex:
                    description: resourceSnapshotIndex is the snapshot to apply.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  snapshotKey:
                    description: |-
                      snapshotKey decrypts the snapshot. It is itself encrypted, with a key that only this cluster's
                      syncer may read. It has no bearing on the objects.
                    format: byte
                    maxLength: 256
                    type: string
                  variables:
                    additionalProperties:
                      description: VariableValue is the text that replaces a variable.
                      maxLength: 4096
                      type: string
                    description: variables are the cluster's values for those that
                      the snapshot uses, by names such as `vars.tier`.
                    type: object
                required:
                - resourceSnapshotIndex
                type: object
              lastHealthyReleaseTime:
                description: lastHealthyReleaseTime is the releaseTime that lastHealthy
                  had. A rollback puts it back.
                format: date-time
                pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                type: string
              overrides:
                description: overrides are the positions, from 0, of the snapshot's
                  overrides that selected the cluster.
                items:
                  format: int32
                  maximum: 99
                  minimum: 0
                  type: integer
                type: array
                x-kubernetes-list-type: atomic
              placementName:
                description: placementName is the Placement. It cannot change.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              releaseTime:
                description: |-
                  releaseTime is when the run initialized or, for a catch-up run, when its release did. It tells a
                  cluster that is behind a release from one that a later run has changed.
                format: date-time
                pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                type: string
              requiredFeatures:
                description: |-
                  requiredFeatures are what a syncer must know of to carry this out. One that lacks any writes
                  nothing, and names it. This release defines none: they are for a later hub to use.
                items:
                  maxLength: 63
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              resourceSnapshotDigest:
                description: |-
                  resourceSnapshotDigest, when set, must match the snapshot's. A Placement that was re-created
                  numbers its snapshots afresh, so the index alone could name other content.
                type: string
              resourceSnapshotIndex:
                description: resourceSnapshotIndex is the snapshot to apply.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              rollback:
                description: |-
                  rollback says that the content is older than what the cluster was last given. An object that
                  is refused then does not keep the others from going back, and no adopted object is deleted.
                type: boolean
              runName:
                description: runName is the run that wrote this.
                type: string
              runUID:
                description: runUID is that run's UID. It gives each run a generation
                  of its own, and so a fresh report.
                type: string
              snapshotKey:
                description: |-
                  snapshotKey decrypts the snapshot. It is itself encrypted, with a key that only this cluster's
                  syncer may read. It has no bearing on the objects.
                format: byte
                maxLength: 256
                type: string
              state:
                default: Present
                description: state says whether the objects should be on the cluster.
                enum:
                - Present
                - Absent
                type: string
              targetName:
                description: targetName is the SyncTarget. It cannot change.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              variables:
                additionalProperties:
                  description: VariableValue is the text that replaces a variable.
                  maxLength: 4096
                  type: string
                description: variables are the cluster's values for those that the
                  snapshot uses, by names such as `vars.tier`.
                type: object
            required:
            - placementName
            - resourceSnapshotIndex
            - targetName
            type: object
          status:
            default: {}
            description: status is the syncer's report.
            properties:
              conditions:
                description: conditions are Applied, Healthy, Ready and Drifted, and
                  Stalled and Rebuilt while they are True.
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
              corrections:
                description: corrections are the times that the syncer has put back
                  an object that had drifted.
                properties:
                  count:
                    description: count is how many there have been since the Delivery
                      was created.
                    format: int64
                    type: integer
                  recent:
                    description: recent are the last ten, newest first.
                    items:
                      description: Correction is one object that was put back.
                      properties:
                        created:
                          description: created is true if the object had been deleted.
                          type: boolean
                        fields:
                          description: fields are the paths of the first ten fields
                            that were put back. Values are never reported.
                          items:
                            type: string
                          maxItems: 10
                          type: array
                          x-kubernetes-list-type: atomic
                        group:
                          description: group is the object's API group. It is empty
                            for the core group.
                          type: string
                        kind:
                          description: kind is the object's kind.
                          type: string
                        name:
                          description: name is the object's name.
                          type: string
                        namespace:
                          description: namespace is the object's, if it has one.
                          type: string
                        time:
                          description: time is when it was put back.
                          format: date-time
                          type: string
                      required:
                      - kind
                      - name
                      - time
                      type: object
                    maxItems: 10
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              lastHealthy:
                description: |-
                  lastHealthy stands in for spec.lastHealthy in a Delivery that was deleted and written again.
                  It comes from the cluster's inventory.
                properties:
                  overrides:
                    description: overrides are the positions, from 0, of the snapshot's
                      overrides that selected the cluster.
                    items:
                      format: int32
                      maximum: 99
                      minimum: 0
                      type: integer
                    type: array
                    x-kubernetes-list-type: atomic
                  resourceSnapshotDigest:
                    description: |-
                      resourceSnapshotDigest, when set, must match the snapshot's. A Placement that was re-created
                      numbers its snapshots afresh, so the index alone could name other content.
                    type: string
                  resourceSnapshotIndex:
                    description: resourceSnapshotIndex is the snapshot to apply.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  snapshotKey:
                    description: |-
                      snapshotKey decrypts the snapshot. It is itself encrypted, with a key that only this cluster's
                      syncer may read. It has no bearing on the objects.
                    format: byte
                    maxLength: 256
                    type: string
                  variables:
                    additionalProperties:
                      description: VariableValue is the text that replaces a variable.
                      maxLength: 4096
                      type: string
                    description: variables are the cluster's values for those that
                      the snapshot uses, by names such as `vars.tier`.
                    type: object
                required:
                - resourceSnapshotIndex
                type: object
              lastHealthyGeneration:
                description: lastHealthyGeneration is the latest generation that was
                  Ready, if only for a time.
                format: int64
                type: integer
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that this report
                  is about.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.placementName
    served: true
    storage: true
    subresources:
      status: {}
