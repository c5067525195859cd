---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: checks.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: Check
    listKind: CheckList
    plural: checks
    singular: check
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.runName
      name: Run
      type: string
    - jsonPath: .spec.targetName
      name: Target
      type: string
    - jsonPath: .spec.side
      name: Side
      priority: 1
      type: string
    - jsonPath: .spec.stageName
      name: Stage
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Passed")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Passed")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Check asks one syncer to carry out a run's Metric or Job task, and carries its report. Sluice writes it.
          One that has passed is deleted when a later run takes the Placement, and any other goes with its run.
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
            description: spec is the task, with the cluster's variables replaced.
            properties:
              allowInsecureAddresses:
                description: allowInsecureAddresses is the manager's flag of that
                  name.
                type: boolean
              cancelled:
                description: cancelled says that the run no longer waits for a result.
                type: boolean
              credentials:
                description: credentials are those of metric.secretRef, until the
                  Check has ended.
                properties:
                  data:
                    description: data is encrypted with a key that only the manager
                      and this cluster's syncer may read.
                    format: byte
                    type: string
                  formatVersion:
                    description: formatVersion says what data has. In format 1, it
                      is JSON.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  secretVersion:
                    description: secretVersion is the resourceVersion of the Secret
                      that they are from.
                    type: string
                required:
                - data
                - formatVersion
                - secretVersion
                type: object
              job:
                description: job has the Job's spec.
                properties:
                  namespace:
                    description: namespace is where the Job runs. It must exist on
                      the cluster.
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
                    description: timeout is how long the Job has. After it, the cluster
                      fails.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 90s, 10m
                        or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                required:
                - namespace
                - template
                type: object
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              metric:
                description: metric has the queries as they are sent.
                properties:
                  address:
                    description: address is the URL of a server with Prometheus' query
                      API, as the syncer's pod reaches it.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be a URL such as https://thanos.example.com, without
                        a password or a query
                      rule: self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$') && isURL(self)
                  duration:
                    description: |-
                      duration is how long the samples must pass. Time without an answer does not count. Without it,
                      one sample decides.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 90s, 10m
                        or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  failureLimit:
                    description: failureLimit is how many samples may fail without
                      failing the cluster. The default is 0.
                    format: int32
                    maximum: 10000
                    minimum: 0
                    type: integer
                  initialDelay:
                    description: initialDelay comes before the first sample. A query
                      over the last 2m needs as long to see nothing of the release
                      before.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 90s, 10m or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) >= duration('0s')
                  interval:
                    default: 30s
                    description: interval is the time from one sample to the next.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 90s, 10m
                        or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) >= duration('1s')
                  noData:
                    description: noData says what a query counts as that returns no
                      series. The default is Wait.
                    enum:
                    - Wait
                    - Pass
                    type: string
                  queries:
                    description: queries make up one sample. It passes if all of them
                      do.
                    items:
                      description: MetricQuery is a query, and the range that each
                        of its series must be in.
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
                          description: name tells the query from the others in messages.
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
                    description: service is a Prometheus on the cluster itself. It
                      is reached through the cluster's API server.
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
                        description: path comes before `/api/v1/query`, such as `/prometheus`.
                        maxLength: 256
                        pattern: ^(/[-_A-Za-z0-9]+)*/?$
                        type: string
                      port:
                        default: 9090
                        description: port is one of the Service's, which serves plain
                          HTTP.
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
                - message: cannot be changed
                  rule: self == oldSelf
                - message: set exactly one of service and address
                  rule: has(self.service) != has(self.address)
                - fieldPath: .secretRef
                  message: goes with address; a service is reached with the cluster's
                    own credentials
                  rule: has(self.address) || !has(self.secretRef)
              runName:
                description: runName is the run that asks. A run ships one snapshot,
                  so a result is about that content alone.
                maxLength: 63
                type: string
              runUID:
                description: runUID tells that run from others that had its name.
                maxLength: 128
                type: string
              side:
                description: side says whether the task is before or after the stage.
                enum:
                - Before
                - After
                type: string
              stageName:
                description: stageName is the stage.
                maxLength: 63
                type: string
              targetName:
                description: targetName is the SyncTarget.
                maxLength: 63
                type: string
              type:
                description: type is Metric or Job.
                enum:
                - TimedWait
                - Approval
                - Metric
                - Job
                maxLength: 32
                type: string
            required:
            - runName
            - runUID
            - side
            - stageName
            - targetName
            - type
            type: object
            x-kubernetes-validations:
            - message: runName, runUID, stageName, side, targetName and type cannot
                be changed
              rule: self.runName == oldSelf.runName && self.runUID == oldSelf.runUID
                && self.stageName == oldSelf.stageName && self.side == oldSelf.side
                && self.targetName == oldSelf.targetName && self.type == oldSelf.type
          status:
            default: {}
            description: status is the syncer's report.
            properties:
              conditions:
                description: conditions has Passed, once the syncer has begun.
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
              job:
                description: job is about a Job task.
                properties:
                  deleted:
                    description: deleted says that the syncer has cleaned up.
                    type: boolean
                  log:
                    description: log is the end of its newest pod's, on one line,
                      without the values of that pod's Secrets.
                    type: string
                  startTime:
                    description: startTime is when the syncer first saw it, by the
                      syncer's clock.
                    format: date-time
                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                    type: string
                  uid:
                    description: uid is the Job's, once it was created. No second
                      one is.
                    type: string
                type: object
              metric:
                description: metric is about a Metric task.
                properties:
                  answeredSamples:
                    description: answeredSamples counts those in which each query
                      has passed or failed.
                    format: int64
                    type: integer
                  failedSamples:
                    description: failedSamples counts against failureLimit.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  queries:
                    description: queries are as of the last sample.
                    items:
                      description: QueryStatus is one query's part of a sample.
                      properties:
                        name:
                          description: name is the query's.
                          type: string
                        query:
                          description: query is as it was sent.
                          type: string
                        result:
                          description: result is Pass, Fail or NoAnswer.
                          type: string
                        series:
                          description: series has that one's labels.
                          type: string
                        value:
                          description: value is that of the series that is furthest
                            past a threshold, or else nearest to one. It is absent
                            without any series.
                          type: string
                      required:
                      - name
                      - query
                      - result
                      type: object
                    maxItems: 10
                    type: array
                    x-kubernetes-list-type: atomic
                  sampledMilliseconds:
                    description: sampledMilliseconds is how much of the duration is
                      over. Only the time between two answers in a row counts.
                    format: int64
                    type: integer
                  samples:
                    description: samples are the last 30, oldest first.
                    items:
                      description: MetricSample has the values of one sample.
                      properties:
                        time:
                          description: time is when it ended, by the syncer's clock.
                          format: date-time
                          pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                          type: string
                        values:
                          description: values are in the order of the queries. That
                            of one without a series is empty.
                          items:
                            type: string
                          maxItems: 10
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - time
                      - values
                      type: object
                    maxItems: 30
                    type: array
                    x-kubernetes-list-type: atomic
                  startTime:
                    description: startTime is when the initialDelay began, by the
                      syncer's clock.
                    format: date-time
                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                    type: string
                type: object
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
    - jsonPath: .spec.runName
    - jsonPath: .spec.targetName
    served: true
    storage: true
    subresources:
      status: {}
