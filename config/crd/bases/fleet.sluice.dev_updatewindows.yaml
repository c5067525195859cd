---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: updatewindows.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: UpdateWindow
    listKind: UpdateWindowList
    plural: updatewindows
    singular: updatewindow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.timeZone
      name: Time Zone
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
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
          UpdateWindow says when runs may admit some clusters. All that select a cluster must be open. A change
          holds at once, also for runs that are under way. Rollbacks and the correction of drift are exempt.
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
            description: spec says whom it selects, and when it is open.
            properties:
              allow:
                description: allow are the times of the week at which it is open.
                  With none, it is open but for its freezes.
                items:
                  description: WeeklyPeriod goes by the wall clock, also on the days
                    that the clocks change.
                  properties:
                    days:
                      description: days are those on which it starts. The default
                        is every day.
                      items:
                        description: Weekday is the first three letters of a day's
                          name.
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    end:
                      description: end is the first minute after it. One that is earlier
                        than start is on the next day.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a time from 00:00 to 24:00, with two digits
                          for the hour
                        rule: self.matches('^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$')
                    start:
                      description: start is its first minute, such as "22:00".
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a time from 00:00 to 23:59, with two digits
                          for the hour
                        rule: self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')
                  required:
                  - end
                  - start
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .end
                    message: must differ from start; a whole day is from 00:00 to
                      24:00
                    rule: self.start != self.end
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              freezes:
                description: freezes close it, whatever allow says.
                items:
                  description: Freeze is one stretch of time in which a window is
                    closed.
                  properties:
                    from:
                      description: from is when it begins, such as "2026-12-20T00:00:00Z".
                      format: date-time
                      pattern: T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    reason:
                      description: reason is repeated by the runs that wait.
                      maxLength: 128
                      type: string
                    until:
                      description: until is when it ends.
                      format: date-time
                      pattern: T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                  required:
                  - from
                  - until
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .until
                    message: must be later than from
                    rule: self.from < self.until
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              placementSelector:
                description: placementSelector picks Placements by label. The default
                  is every one in the namespace.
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
                          description: values are what In and NotIn compare with.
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
                    description: matchLabels must all be present, with these values.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: a key in matchLabels is not that of a label
                  rule: '!has(self.matchLabels) || self.matchLabels.all(key, !format.qualifiedName().validate(key).hasValue())'
              targetSelector:
                description: targetSelector picks SyncTargets by label. `{}` picks
                  every one in the namespace.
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
                          description: values are what In and NotIn compare with.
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
                    description: matchLabels must all be present, with these values.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: a key in matchLabels is not that of a label
                  rule: '!has(self.matchLabels) || self.matchLabels.all(key, !format.qualifiedName().validate(key).hasValue())'
              timeZone:
                description: timeZone is the one that allow is in. The default is
                  each cluster's own.
                maxLength: 64
                type: string
            required:
            - targetSelector
            type: object
          status:
            default: {}
            description: status says whether the manager can read it.
            properties:
              conditions:
                description: conditions has Ready.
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
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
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
