---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: updateruns.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: UpdateRun
    listKind: UpdateRunList
    plural: updateruns
    singular: updaterun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.placementName
      name: Placement
      priority: 1
      type: string
    - jsonPath: .status.resourceSnapshotIndexUsed
      name: Snapshot
      priority: 1
      type: integer
    - jsonPath: .status.versionUsed
      name: Version
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Started")].status
      name: Started
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress
      name: Updated
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          UpdateRun is one rollout of a Placement. Creating it fixes what will ship and where; nothing
          moves until spec.started is true. Deleting it leaves every cluster as it is.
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
            description: spec says what to roll out, and whether to go.
            properties:
              catchUp:
                description: |-
                  catchUp ships the last release that succeeded, without any stage's tasks, to the selected clusters
                  that lack it.
                type: boolean
              ignoreWindows:
                description: |-
                  ignoreWindows admits clusters whatever their UpdateWindows say. Setting it needs the verb
                  `override-strategy` on the Placement.
                type: boolean
              placementName:
                description: placementName is the Placement to roll out.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: cannot be changed; create a new run
                  rule: self == oldSelf
              resourceSnapshotIndex:
                description: |-
                  resourceSnapshotIndex ships an earlier snapshot. The default is to ship the Placement's
                  sources as they are when the run initializes.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              skipTargets:
                description: |-
                  skipTargets names SyncTargets to pass over, also when they are in flight. Naming one that has
                  failed takes it out of the failure budget, if the run has not ended yet.
                items:
                  maxLength: 63
                  type: string
                maxItems: 10000
                type: array
                x-kubernetes-list-type: set
              started:
                description: |-
                  started executes the run while it is true. Setting it to false, or removing it, stops the
                  run: clusters in flight finish and no other begins. Setting it to true again resumes.
                type: boolean
              strategyName:
                description: |-
                  strategyName is the UpdateStrategy to follow. The default is the Placement's. With none
                  there either, the run has one stage and updates one cluster at a time.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              strategyOverride:
                description: |-
                  strategyOverride is an UpdateStrategy to follow in place of the Placement's, for this run only. It
                  needs the verb `override-strategy` on the Placement.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              supersedes:
                description: |-
                  supersedes names an older run to take the Placement from. That happens once this run is
                  started and that one is stopping or stopped; it then fails as Superseded.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              version:
                description: |-
                  version keeps the run Pending until the Placement has this version. So the two can be applied
                  together, in either order.
                maxLength: 128
                minLength: 1
                type: string
            required:
            - placementName
            type: object
            x-kubernetes-validations:
            - fieldPath: .strategyName
              message: cannot be changed, added or removed; create a new run
              rule: has(self.strategyName) == has(oldSelf.strategyName) && (!has(self.strategyName)
                || self.strategyName == oldSelf.strategyName)
            - fieldPath: .resourceSnapshotIndex
              message: cannot be changed, added or removed; create a new run
              rule: has(self.resourceSnapshotIndex) == has(oldSelf.resourceSnapshotIndex)
                && (!has(self.resourceSnapshotIndex) || self.resourceSnapshotIndex
                == oldSelf.resourceSnapshotIndex)
            - fieldPath: .version
              message: cannot be changed, added or removed; create a new run
              rule: has(self.version) == has(oldSelf.version) && (!has(self.version)
                || self.version == oldSelf.version)
            - fieldPath: .strategyOverride
              message: cannot be changed, added or removed; create a new run
              rule: has(self.strategyOverride) == has(oldSelf.strategyOverride) &&
                (!has(self.strategyOverride) || self.strategyOverride == oldSelf.strategyOverride)
            - fieldPath: .catchUp
              message: cannot be changed, added or removed; create a new run
              rule: self.?catchUp.orValue(false) == oldSelf.?catchUp.orValue(false)
            - fieldPath: .version
              message: set only one of version and resourceSnapshotIndex
              rule: '!has(self.version) || !has(self.resourceSnapshotIndex)'
            - fieldPath: .strategyOverride
              message: set only one of strategyOverride and strategyName
              rule: '!has(self.strategyOverride) || !has(self.strategyName)'
            - fieldPath: .catchUp
              message: a catch-up run ships the last release with its strategy, keeps
                to windows, and supersedes no run
              rule: '!self.?catchUp.orValue(false) || !(has(self.resourceSnapshotIndex)
                || has(self.version) || has(self.strategyName) || has(self.strategyOverride)
                || has(self.supersedes) || self.?ignoreWindows.orValue(false))'
          status:
            default: {}
            description: status is the run's plan and how far it has come.
            properties:
              adoptionPolicyUsed:
                description: adoptionPolicyUsed is the Placement's adoptionPolicy
                  when the run initialized.
                enum:
                - Never
                - Always
                type: string
              catchUp:
                description: catchUp is present in a catch-up run.
                properties:
                  lastRunUID:
                    description: |-
                      lastRunUID is that of the Placement's lastRun. The run is Stale if another takes the Placement
                      before it has begun.
                    type: string
                  releaseTime:
                    description: releaseTime is the initializedTime of the release
                      that it ships.
                    format: date-time
                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                    type: string
                required:
                - releaseTime
                type: object
              conditions:
                description: conditions are Initialized, Started, Progressing and
                  Succeeded.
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
              deletionStageStatus:
                description: |-
                  deletionStageStatus lists the clusters that have the Placement's objects but were no longer selected
                  when the run initialized. They lose it after the last stage. It is absent when there are none.
                properties:
                  afterStageTaskStatus:
                    description: afterStageTaskStatus appears when the run reaches
                      the stage's afterStageTasks.
                    items:
                      description: TaskStatus says how one task stands.
                      properties:
                        approvalRequestName:
                          description: approvalRequestName is the ApprovalRequest
                            that decides an Approval.
                          type: string
                        checks:
                          description: checks sums up those of a Metric or a Job task.
                          properties:
                            creating:
                              description: creating is true while some of those have
                                no Check.
                              type: boolean
                            failed:
                              description: failed is how many clusters have.
                              format: int32
                              type: integer
                            passed:
                              description: passed is how many clusters have.
                              format: int32
                              type: integer
                            wait:
                              description: wait is present while some have no result.
                                The time in which a Check is at work is added to the
                                stage's timeout.
                              properties:
                                elapsedMilliseconds:
                                  description: elapsedMilliseconds is how long the
                                    stage waited before that.
                                  format: int64
                                  type: integer
                                since:
                                  description: since is when the wait began or resumed.
                                    It is absent while the run is stopped.
                                  format: date-time
                                  pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                                  type: string
                              type: object
                            waiting:
                              description: waiting is how many have no result yet.
                              format: int32
                              type: integer
                          type: object
                        comment:
                          description: comment is the approver's.
                          type: string
                        decidedBy:
                          description: decidedBy is the approver, if the decision
                            has a name.
                          type: string
                        decisionTime:
                          description: decisionTime is when the run saw the decision.
                          format: date-time
                          type: string
                        state:
                          description: state says whether the task still blocks the
                            run.
                          type: string
                        type:
                          description: type is the task's type.
                          enum:
                          - TimedWait
                          - Approval
                          - Metric
                          - Job
                          maxLength: 32
                          type: string
                        until:
                          description: until is when a TimedWait ends.
                          format: date-time
                          pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                          type: string
                      required:
                      - state
                      - type
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  beforeStageTaskStatus:
                    description: beforeStageTaskStatus appears when the run reaches
                      the stage's beforeStageTasks.
                    items:
                      description: TaskStatus says how one task stands.
                      properties:
                        approvalRequestName:
                          description: approvalRequestName is the ApprovalRequest
                            that decides an Approval.
                          type: string
                        checks:
                          description: checks sums up those of a Metric or a Job task.
                          properties:
                            creating:
                              description: creating is true while some of those have
                                no Check.
                              type: boolean
                            failed:
                              description: failed is how many clusters have.
                              format: int32
                              type: integer
                            passed:
                              description: passed is how many clusters have.
                              format: int32
                              type: integer
                            wait:
                              description: wait is present while some have no result.
                                The time in which a Check is at work is added to the
                                stage's timeout.
                              properties:
                                elapsedMilliseconds:
                                  description: elapsedMilliseconds is how long the
                                    stage waited before that.
                                  format: int64
                                  type: integer
                                since:
                                  description: since is when the wait began or resumed.
                                    It is absent while the run is stopped.
                                  format: date-time
                                  pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                                  type: string
                              type: object
                            waiting:
                              description: waiting is how many have no result yet.
                              format: int32
                              type: integer
                          type: object
                        comment:
                          description: comment is the approver's.
                          type: string
                        decidedBy:
                          description: decidedBy is the approver, if the decision
                            has a name.
                          type: string
                        decisionTime:
                          description: decisionTime is when the run saw the decision.
                          format: date-time
                          type: string
                        state:
                          description: state says whether the task still blocks the
                            run.
                          type: string
                        type:
                          description: type is the task's type.
                          enum:
                          - TimedWait
                          - Approval
                          - Metric
                          - Job
                          maxLength: 32
                          type: string
                        until:
                          description: until is when a TimedWait ends.
                          format: date-time
                          pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                          type: string
                      required:
                      - state
                      - type
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  clusters:
                    description: clusters are the stage's clusters, in order.
                    items:
                      description: ClusterStatus says where one cluster stands in
                        a run.
                      properties:
                        clusterName:
                          description: clusterName is the SyncTarget's name.
                          type: string
                        failedCheck:
                          description: failedCheck is true for a cluster that has
                            failed a Metric or a Job task.
                          type: boolean
                        message:
                          description: |-
                            message says why the cluster failed, was skipped or is stranded. At most 50 clusters of a
                            run carry one.
                          type: string
                        offline:
                          description: offline is true for a cluster that timed out
                            in flight while it was not Ready.
                          type: boolean
                        phase:
                          description: phase is where the cluster stands.
                          type: string
                        startTime:
                          description: startTime is when the cluster's timeout began
                            to count. It is present only while Updating.
                          format: date-time
                          pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                          type: string
                        stranded:
                          description: stranded is true for a cluster that a rollback
                            could not return to its earlier content.
                          type: boolean
                        untouched:
                          description: untouched is true for a cluster that failed
                            before the run wrote anything to it.
                          type: boolean
                      required:
                      - clusterName
                      - phase
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  conditions:
                    description: conditions are Progressing, once the stage has begun,
                      and Succeeded, once it has ended.
                    items:
                      description: Condition contains details for one aspect of the
                        current state of this API Resource.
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
                          description: status of the condition, one of True, False,
                            Unknown.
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
                  counts:
                    description: counts are the stage's clusters by phase.
                    properties:
                      failed:
                        description: failed could not be updated.
                        format: int32
                        type: integer
                      pending:
                        description: pending have not begun.
                        format: int32
                        type: integer
                      rolledBack:
                        description: rolledBack are healthy on their earlier content
                          again.
                        format: int32
                        type: integer
                      skipped:
                        description: skipped were passed over.
                        format: int32
                        type: integer
                      succeeded:
                        description: succeeded turned healthy on the run's snapshot
                          or, in the deletion stage, lost the Placement.
                        format: int32
                        type: integer
                      total:
                        description: total is all of them.
                        format: int32
                        type: integer
                      updating:
                        description: updating are in flight.
                        format: int32
                        type: integer
                    type: object
                  endTime:
                    description: endTime is when the stage failed, or succeeded with
                      its tasks.
                    format: date-time
                    type: string
                  healthWait:
                    description: |-
                      healthWait is present while clusters that this stage updated are unhealthy or disconnected,
                      beyond maxFailures, and so block the run.
                    properties:
                      elapsedMilliseconds:
                        description: elapsedMilliseconds is how long the stage waited
                          before that.
                        format: int64
                        type: integer
                      since:
                        description: since is when the wait began or resumed. It is
                          absent while the run is stopped.
                        format: date-time
                        pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                        type: string
                    type: object
                  nextWindowTime:
                    description: nextWindowTime is when the first of the clusters
                      that wait for an UpdateWindow may be admitted.
                    format: date-time
                    type: string
                  readinessWait:
                    description: |-
                      readinessWait is present while every cluster that is left must wait, and some of them are not
                      Ready, or lack a dependency that no run is bringing.
                    properties:
                      elapsedMilliseconds:
                        description: elapsedMilliseconds is how long the stage waited
                          before that.
                        format: int64
                        type: integer
                      since:
                        description: since is when the wait began or resumed. It is
                          absent while the run is stopped.
                        format: date-time
                        pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                        type: string
                    type: object
                  stageName:
                    description: stageName is the stage's name in the strategy.
                    type: string
                  startTime:
                    description: startTime is when the stage began.
                    format: date-time
                    type: string
                required:
                - stageName
                type: object
              driftPolicyUsed:
                description: driftPolicyUsed is the Placement's driftPolicy when the
                  run initialized.
                enum:
                - Correct
                - Report
                - Ignore
                type: string
              initializedTime:
                description: initializedTime is when the run fixed its plan. Runs
                  of one Placement go in this order.
                format: date-time
                pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                type: string
              message:
                description: message says what the run is doing or waiting for.
                type: string
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: phase sums up the conditions.
                type: string
              placementUID:
                description: placementUID tells the run's Placement from others that
                  had its name.
                type: string
              progress:
                description: progress is the clusters that succeeded out of all, such
                  as `2/5`.
                type: string
              resourceSnapshotDigestUsed:
                description: resourceSnapshotDigestUsed is that snapshot's digest.
                type: string
              resourceSnapshotIndexUsed:
                description: resourceSnapshotIndexUsed is the snapshot that the run
                  ships.
                format: int32
                type: integer
              rollback:
                description: |-
                  rollback is present once the run has turned back. From then on, a cluster that is Updating
                  is returning to its earlier content.
                properties:
                  cause:
                    description: cause is the failure that set it off.
                    type: string
                  startTime:
                    description: startTime is when the rollback began.
                    format: date-time
                    type: string
                required:
                - cause
                - startTime
                type: object
              sourcesUsed:
                description: sourcesUsed say which commits, artifacts and charts the
                  run ships.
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
              stagesStatus:
                description: stagesStatus lists the stages and their clusters, in
                  order.
                items:
                  description: StageStatus says how far one stage has come.
                  properties:
                    afterStageTaskStatus:
                      description: afterStageTaskStatus appears when the run reaches
                        the stage's afterStageTasks.
                      items:
                        description: TaskStatus says how one task stands.
                        properties:
                          approvalRequestName:
                            description: approvalRequestName is the ApprovalRequest
                              that decides an Approval.
                            type: string
                          checks:
                            description: checks sums up those of a Metric or a Job
                              task.
                            properties:
                              creating:
                                description: creating is true while some of those
                                  have no Check.
                                type: boolean
                              failed:
                                description: failed is how many clusters have.
                                format: int32
                                type: integer
                              passed:
                                description: passed is how many clusters have.
                                format: int32
                                type: integer
                              wait:
                                description: wait is present while some have no result.
                                  The time in which a Check is at work is added to
                                  the stage's timeout.
                                properties:
                                  elapsedMilliseconds:
                                    description: elapsedMilliseconds is how long the
                                      stage waited before that.
                                    format: int64
                                    type: integer
                                  since:
                                    description: since is when the wait began or resumed.
                                      It is absent while the run is stopped.
                                    format: date-time
                                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                                    type: string
                                type: object
                              waiting:
                                description: waiting is how many have no result yet.
                                format: int32
                                type: integer
                            type: object
                          comment:
                            description: comment is the approver's.
                            type: string
                          decidedBy:
                            description: decidedBy is the approver, if the decision
                              has a name.
                            type: string
                          decisionTime:
                            description: decisionTime is when the run saw the decision.
                            format: date-time
                            type: string
                          state:
                            description: state says whether the task still blocks
                              the run.
                            type: string
                          type:
                            description: type is the task's type.
                            enum:
                            - TimedWait
                            - Approval
                            - Metric
                            - Job
                            maxLength: 32
                            type: string
                          until:
                            description: until is when a TimedWait ends.
                            format: date-time
                            pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                            type: string
                        required:
                        - state
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    beforeStageTaskStatus:
                      description: beforeStageTaskStatus appears when the run reaches
                        the stage's beforeStageTasks.
                      items:
                        description: TaskStatus says how one task stands.
                        properties:
                          approvalRequestName:
                            description: approvalRequestName is the ApprovalRequest
                              that decides an Approval.
                            type: string
                          checks:
                            description: checks sums up those of a Metric or a Job
                              task.
                            properties:
                              creating:
                                description: creating is true while some of those
                                  have no Check.
                                type: boolean
                              failed:
                                description: failed is how many clusters have.
                                format: int32
                                type: integer
                              passed:
                                description: passed is how many clusters have.
                                format: int32
                                type: integer
                              wait:
                                description: wait is present while some have no result.
                                  The time in which a Check is at work is added to
                                  the stage's timeout.
                                properties:
                                  elapsedMilliseconds:
                                    description: elapsedMilliseconds is how long the
                                      stage waited before that.
                                    format: int64
                                    type: integer
                                  since:
                                    description: since is when the wait began or resumed.
                                      It is absent while the run is stopped.
                                    format: date-time
                                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                                    type: string
                                type: object
                              waiting:
                                description: waiting is how many have no result yet.
                                format: int32
                                type: integer
                            type: object
                          comment:
                            description: comment is the approver's.
                            type: string
                          decidedBy:
                            description: decidedBy is the approver, if the decision
                              has a name.
                            type: string
                          decisionTime:
                            description: decisionTime is when the run saw the decision.
                            format: date-time
                            type: string
                          state:
                            description: state says whether the task still blocks
                              the run.
                            type: string
                          type:
                            description: type is the task's type.
                            enum:
                            - TimedWait
                            - Approval
                            - Metric
                            - Job
                            maxLength: 32
                            type: string
                          until:
                            description: until is when a TimedWait ends.
                            format: date-time
                            pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                            type: string
                        required:
                        - state
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    clusters:
                      description: clusters are the stage's clusters, in order.
                      items:
                        description: ClusterStatus says where one cluster stands in
                          a run.
                        properties:
                          clusterName:
                            description: clusterName is the SyncTarget's name.
                            type: string
                          failedCheck:
                            description: failedCheck is true for a cluster that has
                              failed a Metric or a Job task.
                            type: boolean
                          message:
                            description: |-
                              message says why the cluster failed, was skipped or is stranded. At most 50 clusters of a
                              run carry one.
                            type: string
                          offline:
                            description: offline is true for a cluster that timed
                              out in flight while it was not Ready.
                            type: boolean
                          phase:
                            description: phase is where the cluster stands.
                            type: string
                          startTime:
                            description: startTime is when the cluster's timeout began
                              to count. It is present only while Updating.
                            format: date-time
                            pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                            type: string
                          stranded:
                            description: stranded is true for a cluster that a rollback
                              could not return to its earlier content.
                            type: boolean
                          untouched:
                            description: untouched is true for a cluster that failed
                              before the run wrote anything to it.
                            type: boolean
                        required:
                        - clusterName
                        - phase
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    conditions:
                      description: conditions are Progressing, once the stage has
                        begun, and Succeeded, once it has ended.
                      items:
                        description: Condition contains details for one aspect of
                          the current state of this API Resource.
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
                            description: status of the condition, one of True, False,
                              Unknown.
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
                    counts:
                      description: counts are the stage's clusters by phase.
                      properties:
                        failed:
                          description: failed could not be updated.
                          format: int32
                          type: integer
                        pending:
                          description: pending have not begun.
                          format: int32
                          type: integer
                        rolledBack:
                          description: rolledBack are healthy on their earlier content
                            again.
                          format: int32
                          type: integer
                        skipped:
                          description: skipped were passed over.
                          format: int32
                          type: integer
                        succeeded:
                          description: succeeded turned healthy on the run's snapshot
                            or, in the deletion stage, lost the Placement.
                          format: int32
                          type: integer
                        total:
                          description: total is all of them.
                          format: int32
                          type: integer
                        updating:
                          description: updating are in flight.
                          format: int32
                          type: integer
                      type: object
                    endTime:
                      description: endTime is when the stage failed, or succeeded
                        with its tasks.
                      format: date-time
                      type: string
                    healthWait:
                      description: |-
                        healthWait is present while clusters that this stage updated are unhealthy or disconnected,
                        beyond maxFailures, and so block the run.
                      properties:
                        elapsedMilliseconds:
                          description: elapsedMilliseconds is how long the stage waited
                            before that.
                          format: int64
                          type: integer
                        since:
                          description: since is when the wait began or resumed. It
                            is absent while the run is stopped.
                          format: date-time
                          pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                          type: string
                      type: object
                    nextWindowTime:
                      description: nextWindowTime is when the first of the clusters
                        that wait for an UpdateWindow may be admitted.
                      format: date-time
                      type: string
                    readinessWait:
                      description: |-
                        readinessWait is present while every cluster that is left must wait, and some of them are not
                        Ready, or lack a dependency that no run is bringing.
                      properties:
                        elapsedMilliseconds:
                          description: elapsedMilliseconds is how long the stage waited
                            before that.
                          format: int64
                          type: integer
                        since:
                          description: since is when the wait began or resumed. It
                            is absent while the run is stopped.
                          format: date-time
                          pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                          type: string
                      type: object
                    stageName:
                      description: stageName is the stage's name in the strategy.
                      type: string
                    startTime:
                      description: startTime is when the stage began.
                      format: date-time
                      type: string
                  required:
                  - stageName
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              strategyUsed:
                description: strategyUsed is the strategy as it was when the run initialized.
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
                    description: onFailure says what happens once a stage is past
                      its maxFailures and nothing is in flight.
                    enum:
                    - Halt
                    - Rollback
                    type: string
                  stages:
                    description: stages run one after the other. A cluster belongs
                      to the first that selects it.
                    items:
                      description: Stage is a group of clusters that must finish before
                        the next group begins.
                      properties:
                        afterStageTasks:
                          description: |-
                            afterStageTasks must all pass once the stage's clusters have finished, before the run goes
                            on. They run side by side, and there is at most one of each type.
                          items:
                            description: StageTask is one condition for passing a
                              gate.
                            properties:
                              job:
                                description: job has the Job of a Job task.
                                properties:
                                  namespace:
                                    description: namespace is where the Job runs.
                                      It must exist on the cluster.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  template:
                                    description: |-
                                      template is the Job's spec, and may use variables such as `${target.name}`. Its backoffLimit defaults to 0, and its
                                      pod's restartPolicy to Never.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  timeout:
                                    default: 5m
                                    description: timeout is how long the Job has.
                                      After it, the cluster fails.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 1s,
                                        such as 90s, 10m or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) >= duration('1s')
                                required:
                                - namespace
                                - template
                                type: object
                              metric:
                                description: metric has the queries of a Metric task.
                                properties:
                                  address:
                                    description: address is the URL of a server with
                                      Prometheus' query API, as the syncer's pod reaches
                                      it.
                                    maxLength: 512
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a URL such as https://thanos.example.com,
                                        without a password or a query
                                      rule: self.matches('^https?://[^/@?# ]+(/[^?#
                                        ]*)?$') && isURL(self)
                                  duration:
                                    description: |-
                                      duration is how long the samples must pass. Time without an answer does not count. Without it,
                                      one sample decides.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 1s,
                                        such as 90s, 10m or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) >= duration('1s')
                                  failureLimit:
                                    description: failureLimit is how many samples
                                      may fail without failing the cluster. The default
                                      is 0.
                                    format: int32
                                    maximum: 10000
                                    minimum: 0
                                    type: integer
                                  initialDelay:
                                    description: initialDelay comes before the first
                                      sample. A query over the last 2m needs as long
                                      to see nothing of the release before.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration, such as 90s, 10m
                                        or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) >= duration('0s')
                                  interval:
                                    default: 30s
                                    description: interval is the time from one sample
                                      to the next.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 1s,
                                        such as 90s, 10m or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) >= duration('1s')
                                  noData:
                                    description: noData says what a query counts as
                                      that returns no series. The default is Wait.
                                    enum:
                                    - Wait
                                    - Pass
                                    type: string
                                  queries:
                                    description: queries make up one sample. It passes
                                      if all of them do.
                                    items:
                                      description: MetricQuery is a query, and the
                                        range that each of its series must be in.
                                      properties:
                                        max:
                                          description: max is the highest value that
                                            passes.
                                          maxLength: 32
                                          pattern: ^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$
                                          type: string
                                        min:
                                          description: min is the lowest value that
                                            passes.
                                          maxLength: 32
                                          pattern: ^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$
                                          type: string
                                        name:
                                          description: name tells the query from the
                                            others in messages.
                                          maxLength: 63
                                          pattern: ^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$
                                          type: string
                                        query:
                                          description: |-
                                            query is PromQL that returns a number, or one for each series. A variable such as `${target.name}`
                                            is escaped for the string or the regular expression that it is in.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      - query
                                      type: object
                                      x-kubernetes-validations:
                                      - message: 'needs a threshold: set min, max
                                          or both'
                                        rule: has(self.min) || has(self.max)
                                      - fieldPath: .min
                                        message: must not be above max
                                        rule: '!has(self.min) || !has(self.max) ||
                                          double(self.min) <= double(self.max)'
                                    maxItems: 10
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    x-kubernetes-list-type: map
                                  secretRef:
                                    description: |-
                                      secretRef names a Secret with credentials for address: username and password, or bearerToken, and
                                      ca.crt, tls.crt and tls.key. They are sent to the syncer of each cluster that is checked.
                                    properties:
                                      name:
                                        description: name of the Secret.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  service:
                                    description: service is a Prometheus on the cluster
                                      itself. It is reached through the cluster's
                                      API server.
                                    properties:
                                      name:
                                        description: name of the Service.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      namespace:
                                        description: namespace of the Service.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      path:
                                        description: path comes before `/api/v1/query`,
                                          such as `/prometheus`.
                                        maxLength: 256
                                        pattern: ^(/[-_A-Za-z0-9]+)*/?$
                                        type: string
                                      port:
                                        default: 9090
                                        description: port is one of the Service's,
                                          which serves plain HTTP.
                                        format: int32
                                        maximum: 65535
                                        minimum: 1
                                        type: integer
                                    required:
                                    - name
                                    - namespace
                                    type: object
                                required:
                                - queries
                                type: object
                                x-kubernetes-validations:
                                - message: set exactly one of service and address
                                  rule: has(self.service) != has(self.address)
                                - fieldPath: .secretRef
                                  message: goes with address; a service is reached
                                    with the cluster's own credentials
                                  rule: has(self.address) || !has(self.secretRef)
                              requireIdentity:
                                description: requireIdentity makes an Approval refuse
                                  a decision that does not say who made it.
                                type: boolean
                              type:
                                description: type says what to wait for.
                                enum:
                                - TimedWait
                                - Approval
                                - Metric
                                - Job
                                maxLength: 32
                                type: string
                              waitTime:
                                description: waitTime is how long a TimedWait lasts,
                                  from when the run reaches it. A stop does not pause
                                  it.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 90s, 10m or 1h30m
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
                            - fieldPath: .metric
                              message: a Metric task needs it, and no other takes
                                it
                              rule: (self.type == 'Metric') == has(self.metric)
                            - fieldPath: .job
                              message: a Job task needs it, and no other takes it
                              rule: (self.type == 'Job') == has(self.job)
                          maxItems: 4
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
                            description: StageTask is one condition for passing a
                              gate.
                            properties:
                              job:
                                description: job has the Job of a Job task.
                                properties:
                                  namespace:
                                    description: namespace is where the Job runs.
                                      It must exist on the cluster.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  template:
                                    description: |-
                                      template is the Job's spec, and may use variables such as `${target.name}`. Its backoffLimit defaults to 0, and its
                                      pod's restartPolicy to Never.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  timeout:
                                    default: 5m
                                    description: timeout is how long the Job has.
                                      After it, the cluster fails.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 1s,
                                        such as 90s, 10m or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) >= duration('1s')
                                required:
                                - namespace
                                - template
                                type: object
                              metric:
                                description: metric has the queries of a Metric task.
                                properties:
                                  address:
                                    description: address is the URL of a server with
                                      Prometheus' query API, as the syncer's pod reaches
                                      it.
                                    maxLength: 512
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a URL such as https://thanos.example.com,
                                        without a password or a query
                                      rule: self.matches('^https?://[^/@?# ]+(/[^?#
                                        ]*)?$') && isURL(self)
                                  duration:
                                    description: |-
                                      duration is how long the samples must pass. Time without an answer does not count. Without it,
                                      one sample decides.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 1s,
                                        such as 90s, 10m or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) >= duration('1s')
                                  failureLimit:
                                    description: failureLimit is how many samples
                                      may fail without failing the cluster. The default
                                      is 0.
                                    format: int32
                                    maximum: 10000
                                    minimum: 0
                                    type: integer
                                  initialDelay:
                                    description: initialDelay comes before the first
                                      sample. A query over the last 2m needs as long
                                      to see nothing of the release before.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration, such as 90s, 10m
                                        or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) >= duration('0s')
                                  interval:
                                    default: 30s
                                    description: interval is the time from one sample
                                      to the next.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 1s,
                                        such as 90s, 10m or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                        && duration(self) >= duration('1s')
                                  noData:
                                    description: noData says what a query counts as
                                      that returns no series. The default is Wait.
                                    enum:
                                    - Wait
                                    - Pass
                                    type: string
                                  queries:
                                    description: queries make up one sample. It passes
                                      if all of them do.
                                    items:
                                      description: MetricQuery is a query, and the
                                        range that each of its series must be in.
                                      properties:
                                        max:
                                          description: max is the highest value that
                                            passes.
                                          maxLength: 32
                                          pattern: ^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$
                                          type: string
                                        min:
                                          description: min is the lowest value that
                                            passes.
                                          maxLength: 32
                                          pattern: ^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$
                                          type: string
                                        name:
                                          description: name tells the query from the
                                            others in messages.
                                          maxLength: 63
                                          pattern: ^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$
                                          type: string
                                        query:
                                          description: |-
                                            query is PromQL that returns a number, or one for each series. A variable such as `${target.name}`
                                            is escaped for the string or the regular expression that it is in.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      - query
                                      type: object
                                      x-kubernetes-validations:
                                      - message: 'needs a threshold: set min, max
                                          or both'
                                        rule: has(self.min) || has(self.max)
                                      - fieldPath: .min
                                        message: must not be above max
                                        rule: '!has(self.min) || !has(self.max) ||
                                          double(self.min) <= double(self.max)'
                                    maxItems: 10
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    x-kubernetes-list-type: map
                                  secretRef:
                                    description: |-
                                      secretRef names a Secret with credentials for address: username and password, or bearerToken, and
                                      ca.crt, tls.crt and tls.key. They are sent to the syncer of each cluster that is checked.
                                    properties:
                                      name:
                                        description: name of the Secret.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  service:
                                    description: service is a Prometheus on the cluster
                                      itself. It is reached through the cluster's
                                      API server.
                                    properties:
                                      name:
                                        description: name of the Service.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      namespace:
                                        description: namespace of the Service.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      path:
                                        description: path comes before `/api/v1/query`,
                                          such as `/prometheus`.
                                        maxLength: 256
                                        pattern: ^(/[-_A-Za-z0-9]+)*/?$
                                        type: string
                                      port:
                                        default: 9090
                                        description: port is one of the Service's,
                                          which serves plain HTTP.
                                        format: int32
                                        maximum: 65535
                                        minimum: 1
                                        type: integer
                                    required:
                                    - name
                                    - namespace
                                    type: object
                                required:
                                - queries
                                type: object
                                x-kubernetes-validations:
                                - message: set exactly one of service and address
                                  rule: has(self.service) != has(self.address)
                                - fieldPath: .secretRef
                                  message: goes with address; a service is reached
                                    with the cluster's own credentials
                                  rule: has(self.address) || !has(self.secretRef)
                              requireIdentity:
                                description: requireIdentity makes an Approval refuse
                                  a decision that does not say who made it.
                                type: boolean
                              type:
                                description: type says what to wait for.
                                enum:
                                - TimedWait
                                - Approval
                                - Metric
                                - Job
                                maxLength: 32
                                type: string
                              waitTime:
                                description: waitTime is how long a TimedWait lasts,
                                  from when the run reaches it. A stop does not pause
                                  it.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 90s, 10m or 1h30m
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
                            - fieldPath: .metric
                              message: a Metric task needs it, and no other takes
                                it
                              rule: (self.type == 'Metric') == has(self.metric)
                            - fieldPath: .job
                              message: a Job task needs it, and no other takes it
                              rule: (self.type == 'Job') == has(self.job)
                          maxItems: 4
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
                                    description: operator is In, NotIn, Exists or
                                      DoesNotExist.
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
                            rule: 'type(self) == int ? self >= 1 && self <= 10000
                              : self.endsWith(''%'')'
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
                            rule: 'type(self) == int ? self >= 0 && self <= 10000
                              : self.endsWith(''%'')'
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
                            cluster that is not Ready, that has turned unhealthy before the next stage, or whose check has no answer.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 90s,
                              10m or 1h30m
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
              versionUsed:
                description: 'versionUsed names the release for people: the Placement''s
                  version, or its first source''s.'
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    selectableFields:
    - jsonPath: .spec.placementName
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
