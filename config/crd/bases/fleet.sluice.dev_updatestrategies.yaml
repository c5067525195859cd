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
                          job:
                            description: job has the Job of a Job task.
                            properties:
                              namespace:
                                description: namespace is where the Job runs. It must
                                  exist on the cluster.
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
                                description: timeout is how long the Job has. After
                                  it, the cluster fails.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 90s, 10m or 1h30m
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
                                description: address is the URL of a server with Prometheus'
                                  query API, as the syncer's pod reaches it.
                                maxLength: 512
                                type: string
                                x-kubernetes-validations:
                                - message: must be a URL such as https://thanos.example.com,
                                    without a password or a query
                                  rule: self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$')
                                    && isURL(self)
                              duration:
                                description: |-
                                  duration is how long the samples must pass. Time without an answer does not count. Without it,
                                  one sample decides.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 90s, 10m or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                    && duration(self) >= duration('1s')
                              failureLimit:
                                description: failureLimit is how many samples may
                                  fail without failing the cluster. The default is
                                  0.
                                format: int32
                                maximum: 10000
                                minimum: 0
                                type: integer
                              initialDelay:
                                description: initialDelay comes before the first sample.
                                  A query over the last 2m needs as long to see nothing
                                  of the release before.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration, such as 90s, 10m or
                                    1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                    && duration(self) >= duration('0s')
                              interval:
                                default: 30s
                                description: interval is the time from one sample
                                  to the next.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 90s, 10m or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                    && duration(self) >= duration('1s')
                              noData:
                                description: noData says what a query counts as that
                                  returns no series. The default is Wait.
                                enum:
                                - Wait
                                - Pass
                                type: string
                              queries:
                                description: queries make up one sample. It passes
                                  if all of them do.
                                items:
                                  description: MetricQuery is a query, and the range
                                    that each of its series must be in.
                                  properties:
                                    max:
                                      description: max is the highest value that passes.
                                      maxLength: 32
                                      pattern: ^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$
                                      type: string
                                    min:
                                      description: min is the lowest value that passes.
                                      maxLength: 32
                                      pattern: ^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$
                                      type: string
                                    name:
                                      description: name tells the query from the others
                                        in messages.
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
                                  - message: 'needs a threshold: set min, max or both'
                                    rule: has(self.min) || has(self.max)
                                  - fieldPath: .min
                                    message: must not be above max
                                    rule: '!has(self.min) || !has(self.max) || double(self.min)
                                      <= double(self.max)'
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
                                  itself. It is reached through the cluster's API
                                  server.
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
                                    description: port is one of the Service's, which
                                      serves plain HTTP.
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
                              message: goes with address; a service is reached with
                                the cluster's own credentials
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
                        - fieldPath: .metric
                          message: a Metric task needs it, and no other takes it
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
                        description: StageTask is one condition for passing a gate.
                        properties:
                          job:
                            description: job has the Job of a Job task.
                            properties:
                              namespace:
                                description: namespace is where the Job runs. It must
                                  exist on the cluster.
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
                                description: timeout is how long the Job has. After
                                  it, the cluster fails.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 90s, 10m or 1h30m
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
                                description: address is the URL of a server with Prometheus'
                                  query API, as the syncer's pod reaches it.
                                maxLength: 512
                                type: string
                                x-kubernetes-validations:
                                - message: must be a URL such as https://thanos.example.com,
                                    without a password or a query
                                  rule: self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$')
                                    && isURL(self)
                              duration:
                                description: |-
                                  duration is how long the samples must pass. Time without an answer does not count. Without it,
                                  one sample decides.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 90s, 10m or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                    && duration(self) >= duration('1s')
                              failureLimit:
                                description: failureLimit is how many samples may
                                  fail without failing the cluster. The default is
                                  0.
                                format: int32
                                maximum: 10000
                                minimum: 0
                                type: integer
                              initialDelay:
                                description: initialDelay comes before the first sample.
                                  A query over the last 2m needs as long to see nothing
                                  of the release before.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration, such as 90s, 10m or
                                    1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                    && duration(self) >= duration('0s')
                              interval:
                                default: 30s
                                description: interval is the time from one sample
                                  to the next.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 90s, 10m or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                    && duration(self) >= duration('1s')
                              noData:
                                description: noData says what a query counts as that
                                  returns no series. The default is Wait.
                                enum:
                                - Wait
                                - Pass
                                type: string
                              queries:
                                description: queries make up one sample. It passes
                                  if all of them do.
                                items:
                                  description: MetricQuery is a query, and the range
                                    that each of its series must be in.
                                  properties:
                                    max:
                                      description: max is the highest value that passes.
                                      maxLength: 32
                                      pattern: ^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$
                                      type: string
                                    min:
                                      description: min is the lowest value that passes.
                                      maxLength: 32
                                      pattern: ^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$
                                      type: string
                                    name:
                                      description: name tells the query from the others
                                        in messages.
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
                                  - message: 'needs a threshold: set min, max or both'
                                    rule: has(self.min) || has(self.max)
                                  - fieldPath: .min
                                    message: must not be above max
                                    rule: '!has(self.min) || !has(self.max) || double(self.min)
                                      <= double(self.max)'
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
                                  itself. It is reached through the cluster's API
                                  server.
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
                                    description: port is one of the Service's, which
                                      serves plain HTTP.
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
                              message: goes with address; a service is reached with
                                the cluster's own credentials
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
                        - fieldPath: .metric
                          message: a Metric task needs it, and no other takes it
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
                        cluster that is not Ready, that has turned unhealthy before the next stage, or whose check has no answer.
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
