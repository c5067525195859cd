---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: updatestrategies.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: UpdateStrategy
    listKind: UpdateStrategyList
    plural: updatestrategies
    singular: updatestrategy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.stages[0].name
      name: First Stage
      type: string
    - jsonPath: .spec.onFailure
      name: On Failure
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: UpdateStrategy says in what order, and how many at a time, a
          run updates clusters.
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
            description: spec lists the stages.
            properties:
              deletionStage:
                default: {}
                description: |-
                  deletionStage follows the last stage. It takes the Placement off the clusters that are no
                  longer selected, one at a time.
                properties:
                  requireApproval:
                    default: true
                    description: requireApproval makes the run ask before it removes
                      anything.
                    type: boolean
                type: object
              onFailure:
                default: Halt
                description: onFailure says what happens once a stage is past its
                  maxFailures and nothing is in flight.
                enum:
                - Halt
                - Rollback
                type: string
              stages:
                description: stages run one after the other. A cluster belongs to
                  the first that selects it.
                items:
                  description: Stage is a group of clusters that must finish before
                    the next group begins.
                  properties:
                    afterStageTasks:
                      description: |-
                        afterStageTasks must all pass once the stage's clusters have finished, before the run goes
                        on. They run side by side, and there is at most one of each type.
                      items:
                        description: StageTask is one condition for passing a gate.
                        properties:
                          requireIdentity:
                            description: requireIdentity makes an Approval refuse
                              a decision that does not say who made it.
                            type: boolean
                          type:
                            description: type says what to wait for.
                            enum:
                            - TimedWait
                            - Approval
                            maxLength: 32
                            type: string
                          waitTime:
                            description: waitTime is how long a TimedWait lasts, from
                              when the run reaches it. A stop does not pause it.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 1s, such as
                                90s, 10m or 1h30m
                              rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                && duration(self) >= duration('1s')
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .waitTime
                          message: a TimedWait needs one, such as 10m
                          reason: FieldValueRequired
                          rule: self.type != 'TimedWait' || has(self.waitTime)
                        - fieldPath: .waitTime
                          message: only a TimedWait takes one
                          reason: FieldValueForbidden
                          rule: self.type == 'TimedWait' || !has(self.waitTime)
                        - fieldPath: .requireIdentity
                          message: only an Approval takes it
                          reason: FieldValueForbidden
                          rule: self.type == 'Approval' || !has(self.requireIdentity)
                      maxItems: 2
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    allowEmpty:
                      description: |-
                        allowEmpty passes over this stage when it takes no cluster, or only ones that are unschedulable
                        or deleted. By default the run waits instead, so that a mistyped label or a canary under
                        maintenance cannot send a release straight to production.
                      type: boolean
                    beforeStageTasks:
                      description: |-
                        beforeStageTasks must all pass before the stage's first cluster begins. They run side by
                        side, and there is at most one of each type.
                      items:
                        description: StageTask is one condition for passing a gate.
                        properties:
                          requireIdentity:
                            description: requireIdentity makes an Approval refuse
                              a decision that does not say who made it.
                            type: boolean
                          type:
                            description: type says what to wait for.
                            enum:
                            - TimedWait
                            - Approval
                            maxLength: 32
                            type: string
                          waitTime:
                            description: waitTime is how long a TimedWait lasts, from
                              when the run reaches it. A stop does not pause it.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 1s, such as
                                90s, 10m or 1h30m
                              rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                && duration(self) >= duration('1s')
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .waitTime
                          message: a TimedWait needs one, such as 10m
                          reason: FieldValueRequired
                          rule: self.type != 'TimedWait' || has(self.waitTime)
                        - fieldPath: .waitTime
                          message: only a TimedWait takes one
                          reason: FieldValueForbidden
                          rule: self.type == 'TimedWait' || !has(self.waitTime)
                        - fieldPath: .requireIdentity
                          message: only an Approval takes it
                          reason: FieldValueForbidden
                          rule: self.type == 'Approval' || !has(self.requireIdentity)
                      maxItems: 2
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    labelSelector:
                      description: labelSelector picks from the Placement's targets.
                        `{}` takes every one that no earlier stage took.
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
                    maxConcurrency:
                      anyOf:
                      - type: integer
                      - type: string
                      default: 1
                      description: |-
                        maxConcurrency is how many clusters may be updating at once: a number, or a percentage of
                        the stage's clusters, rounded down and at least 1.
                      pattern: ^(100|[1-9][0-9]?)%$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a number from 1 to 10000, or a percentage
                          from 1% to 100%
                        rule: 'type(self) == int ? self >= 1 && self <= 10000 : self.endsWith(''%'')'
                    maxFailures:
                      anyOf:
                      - type: integer
                      - type: string
                      default: 0
                      description: |-
                        maxFailures is how many of the stage's clusters may fail without ending the run: a number,
                        or a percentage of them, rounded down.
                      pattern: ^(100|[1-9]?[0-9])%$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a number from 0 to 10000, or a percentage
                          from 0% to 100%
                        rule: 'type(self) == int ? self >= 0 && self <= 10000 : self.endsWith(''%'')'
                    name:
                      description: name of the stage.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    sortingLabelKey:
                      description: |-
                        sortingLabelKey orders the clusters by this label's value, as an integer, then by name.
                        Clusters without the label go last. The default is to order by name.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    timeout:
                      default: 10m
                      description: |-
                        timeout is how long each cluster has to turn healthy. It is also how long the run waits for a
                        cluster that is not Ready, or that has turned unhealthy before the next stage.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration of at least 1s, such as 90s, 10m
                          or 1h30m
                        rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                          && duration(self) >= duration('1s')
                  required:
                  - labelSelector
                  - name
                  type: object
                maxItems: 31
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: two stages must not share a name
                  rule: self.all(a, self.exists_one(b, b.name == a.name))
            required:
            - stages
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
