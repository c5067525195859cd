---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: notifiers.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: Notifier
    listKind: NotifierList
    plural: notifiers
    singular: notifier
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.format
      name: Format
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.lastSentTime
      name: Last Sent
      type: date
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
          Notifier tells a webhook about the runs and the clusters of its namespace. Each message is sent at least
          once, and in order.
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
            description: spec says whom to tell, and about what.
            properties:
              events:
                description: events are those to report. The default is all.
                items:
                  description: NotificationEvent is what a message is about.
                  enum:
                  - ApprovalNeeded
                  - RunStarted
                  - RunStopped
                  - RunSucceeded
                  - RunFailed
                  - TargetLost
                  - TargetRecovered
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              format:
                description: format is that of the requests.
                enum:
                - Slack
                - CloudEvents
                type: string
              placementSelector:
                description: |-
                  placementSelector picks the Placements whose runs and clusters it reports. The default is every run and
                  every SyncTarget of the namespace.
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
              secretRef:
                description: |-
                  secretRef names a Secret with the webhook's URL in `address`. With `hmacKey`, each request is
                  signed. It may also have bearerToken, username and password, ca.crt, tls.crt and tls.key.
                properties:
                  name:
                    description: name of the Secret.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
            required:
            - format
            - secretRef
            type: object
          status:
            default: {}
            description: status has the messages that are still to be sent.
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
              lastSentTime:
                description: lastSentTime is when the receiver last accepted one.
                format: date-time
                type: string
              observed:
                description: observed is what the manager has seen so far, so that
                  it reports each change once.
                properties:
                  lostReportTime:
                    description: lostReportTime is when those that are Down or Flapping
                      are reported, in one message.
                    format: date-time
                    type: string
                  messageCount:
                    description: messageCount is how many messages there have been.
                    format: int64
                    type: integer
                  runs:
                    additionalProperties:
                      description: ObservedRun is how a run stood.
                      properties:
                        approvalRequestName:
                          description: approvalRequestName is that of its last ApprovalNeeded.
                          type: string
                        event:
                          description: event is the last of RunStarted, RunStopped,
                            RunSucceeded and RunFailed.
                          enum:
                          - ApprovalNeeded
                          - RunStarted
                          - RunStopped
                          - RunSucceeded
                          - RunFailed
                          - TargetLost
                          - TargetRecovered
                          type: string
                      required:
                      - event
                      type: object
                    description: runs are those that have begun, and had not ended
                      by then.
                    type: object
                    x-kubernetes-map-type: atomic
                  since:
                    description: since is the time before which all that happened
                      has been seen. The default is the Notifier's creation.
                    format: date-time
                    type: string
                  targets:
                    additionalProperties:
                      description: ObservedTarget is Down, Back, Flapping or Lost.
                      type: string
                    description: targets are the SyncTargets that are not Ready, or
                      were not a short time ago, by name.
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
              pending:
                description: pending are the messages that the receiver has not accepted
                  yet, oldest first.
                items:
                  description: Notification is one message.
                  properties:
                    cause:
                      description: cause says why, for people.
                      type: string
                    event:
                      description: event is what it is about.
                      enum:
                      - ApprovalNeeded
                      - RunStarted
                      - RunStopped
                      - RunSucceeded
                      - RunFailed
                      - TargetLost
                      - TargetRecovered
                      type: string
                    id:
                      description: id is the same each time that the message is sent,
                        and no other has it.
                      type: string
                    placementName:
                      description: placementName is the run's.
                      type: string
                    runName:
                      description: runName is absent in a message about clusters.
                      type: string
                    targetCount:
                      description: targetCount is how many those are in all.
                      format: int64
                      type: integer
                    targetNames:
                      description: targetNames are the first five of the clusters
                        that were lost, or have recovered.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    time:
                      description: time is when that happened.
                      format: date-time
                      type: string
                    version:
                      description: version is what the run ships.
                      type: string
                  required:
                  - event
                  - id
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              retry:
                description: retry is present while the first of pending has failed.
                properties:
                  failures:
                    description: failures counts those in a row.
                    format: int64
                    type: integer
                  secretVersion:
                    description: secretVersion is the resourceVersion of the Secret
                      that was tried.
                    type: string
                  time:
                    description: time is when.
                    format: date-time
                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                    type: string
                required:
                - failures
                - secretVersion
                - time
                type: object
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
