---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: placements.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: Placement
    listKind: PlacementList
    plural: placements
    singular: placement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.strategyName
      name: Strategy
      type: string
    - jsonPath: .status.activeRun
      name: Active Run
      type: string
    - jsonPath: .status.lastRun.name
      name: Last Run
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.upToDate
      name: Up-to-date
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpToDate")].reason
      name: Reason
      type: string
    - jsonPath: .spec.runPolicy
      name: Run Policy
      priority: 1
      type: string
    - jsonPath: .spec.suspend
      name: Suspend
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="SourcesReady")].reason
      name: Sources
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
          Placement says which manifests go to which clusters. Only an UpdateRun changes a cluster, and
          runPolicy says who makes those.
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
            description: spec says what goes where.
            properties:
              adoptionPolicy:
                default: Never
                description: |-
                  adoptionPolicy says what to do about an object that exists on a cluster and is not this
                  Placement's.
                enum:
                - Never
                - Always
                type: string
              defaultNamespace:
                default: default
                description: defaultNamespace is for namespaced objects that name
                  none. It is created if missing.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              deletionPolicy:
                default: Orphan
                description: |-
                  deletionPolicy says what deleting this Placement does to its objects on the clusters. It
                  needs no run, and can still be changed while the deletion is under way.
                enum:
                - Orphan
                - Delete
                type: string
              dependsOn:
                description: |-
                  dependsOn are Placements that must be Ready on a cluster before this one changes there, and that
                  are removed from it after this one. A run reads it afresh for each cluster.
                items:
                  description: PlacementReference names a Placement in the same namespace.
                  properties:
                    name:
                      description: name of the Placement.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              driftPolicy:
                default: Correct
                description: |-
                  driftPolicy says what a syncer does when someone edits or deletes an applied object. A
                  change reaches each cluster with the next run.
                enum:
                - Correct
                - Report
                - Ignore
                type: string
              healthRules:
                description: healthRules say when objects of a kind are healthy, in
                  place of the built-in rules.
                items:
                  description: |-
                    HealthRule assesses the objects of one kind with CEL expressions, in which `self` is the object.
                    An expression that reads a missing field counts as false.
                  properties:
                    failed:
                      description: |-
                        failed is true of an object that is not worth waiting for, and fails the cluster at once. It
                        is tried first.
                      maxLength: 2048
                      type: string
                    group:
                      default: ""
                      description: group is the kind's API group, such as cert-manager.io.
                        The default is the core group.
                      maxLength: 253
                      pattern: ^[-.a-z0-9]*$
                      type: string
                    healthy:
                      description: healthy is true of a healthy object.
                      maxLength: 2048
                      minLength: 1
                      type: string
                    kind:
                      description: kind must be that of an object in the manifests.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - healthy
                  - kind
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - group
                - kind
                x-kubernetes-list-type: map
              ignoreFields:
                description: |-
                  ignoreFields are fields that something else is meant to change. They are set when an object is
                  created, and never corrected or overwritten after that.
                items:
                  description: IgnoreRule names fields of some objects. It must match
                    an object.
                  properties:
                    paths:
                      description: paths name the fields.
                      items:
                        description: |-
                          FieldPath is a JSON pointer, such as /webhooks/*/failurePolicy. A `*` stands for any item or key.
                          Write a slash inside a key as `~1`, and a tilde as `~0`.
                        maxLength: 512
                        pattern: ^(/([^/~]|~[01])+)+$
                        type: string
                      maxItems: 100
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    target:
                      description: target picks the objects, as it does for a patch.
                        `{}` picks every one.
                      properties:
                        annotationSelector:
                          description: annotationSelector is like labelSelector, for
                            annotations.
                          type: string
                        group:
                          description: group is the API group, such as apps.
                          type: string
                        kind:
                          description: kind is the kind, such as Deployment.
                          type: string
                        labelSelector:
                          description: labelSelector is written as for `kubectl get
                            --selector`.
                          type: string
                        name:
                          description: name is the object's, before variables are
                            replaced.
                          type: string
                        namespace:
                          description: namespace is the object's, or the Placement's
                            defaultNamespace if it names none.
                          type: string
                        version:
                          description: version is the API version, such as v1.
                          type: string
                      type: object
                  required:
                  - paths
                  - target
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              newTargetPolicy:
                description: |-
                  newTargetPolicy says whether a selected cluster that lacks the last release gets it without a
                  person. The default is Wait under the runPolicy Manual, and CatchUp otherwise.
                enum:
                - CatchUp
                - Wait
                type: string
              overrides:
                description: |-
                  overrides change the values and patch the manifests for some clusters. Every one that selects
                  a cluster applies, in order, before variables are replaced.
                items:
                  description: Override changes the values and patches the manifests
                    for the clusters that it selects.
                  properties:
                    patches:
                      description: patches apply in order, also to what a chart renders.
                      items:
                        description: Patch is written like an entry of a kustomization's
                          `patches`. It must match an object.
                        properties:
                          patch:
                            description: 'patch is YAML or JSON: a strategic merge
                              patch, or a list of JSON Patch operations.'
                            minLength: 1
                            type: string
                          target:
                            description: |-
                              target picks the objects to patch. Without it, a strategic merge patch applies to the object
                              that it names.
                            properties:
                              annotationSelector:
                                description: annotationSelector is like labelSelector,
                                  for annotations.
                                type: string
                              group:
                                description: group is the API group, such as apps.
                                type: string
                              kind:
                                description: kind is the kind, such as Deployment.
                                type: string
                              labelSelector:
                                description: labelSelector is written as for `kubectl
                                  get --selector`.
                                type: string
                              name:
                                description: name is the object's, before variables
                                  are replaced.
                                type: string
                              namespace:
                                description: namespace is the object's, or the Placement's
                                  defaultNamespace if it names none.
                                type: string
                              version:
                                description: version is the API version, such as v1.
                                type: string
                            type: object
                        required:
                        - patch
                        type: object
                      maxItems: 100
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    targetSelector:
                      description: targetSelector picks SyncTargets by label. `{}`
                        picks every one.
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
                    values:
                      description: values are merged over those of each chart among
                        the sources.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - targetSelector
                  type: object
                  x-kubernetes-validations:
                  - message: set patches, values or both
                    rule: has(self.patches) || has(self.values)
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              revisionHistoryLimit:
                default: 10
                description: |-
                  revisionHistoryLimit is how many of the newest snapshots to keep. An older one stays while
                  a cluster has it or could roll back to it, or an unfinished run ships it. The manager trims its
                  own runs to the same number.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
              runPolicy:
                description: runPolicy says who makes this Placement's runs. The default
                  is Manual.
                enum:
                - Manual
                - Propose
                - Automatic
                type: string
              sources:
                description: sources contain the manifests and charts, and are read
                  in order.
                items:
                  description: Source is one place to read manifests or a chart from.
                  properties:
                    chart:
                      description: chart reads a Helm chart from a chart repository
                        or an OCI registry.
                      properties:
                        interval:
                          default: 1m
                          description: interval is how often the server is asked for
                            changes. A new run always asks.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 90s,
                              10m or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        name:
                          description: name of the chart.
                          maxLength: 253
                          pattern: ^[A-Za-z0-9][-._A-Za-z0-9]*$
                          type: string
                        repository:
                          description: repository is the `https://` URL of a chart
                            repository, or an `oci://` URL without the chart's name.
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: must start with https:// or oci://; credentials
                              belong in secretRef
                            rule: self.matches('^(https?|oci)://[^/@]+(/|$)')
                        secretRef:
                          description: |-
                            secretRef has the credentials: `username` and `password`, `bearerToken`, or `.dockerconfigjson`;
                            `identity` and `known_hosts` for SSH; `ca.crt`, `tls.crt` and `tls.key` for TLS.
                          properties:
                            name:
                              description: name of the Secret.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                        version:
                          description: |-
                            version is exact, or a range such as `1.21.x`, of which the highest is taken. The default is the
                            highest that is no prerelease.
                          maxLength: 128
                          type: string
                      required:
                      - name
                      - repository
                      type: object
                    configMapRef:
                      description: |-
                        configMapRef reads every key of a ConfigMap's data and binaryData, sorted by name. A value
                        may be gzipped. A single key that ends in `.tgz` is a packaged chart.
                      properties:
                        name:
                          description: name of the ConfigMap.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    git:
                      description: git reads a path of a Git repository.
                      properties:
                        interval:
                          default: 1m
                          description: interval is how often the server is asked for
                            changes. A new run always asks.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 90s,
                              10m or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        path:
                          description: |-
                            path is a chart, a kustomization, a file of manifests, or a folder whose manifests are all read.
                            The default is the repository's root.
                          maxLength: 1024
                          type: string
                        ref:
                          description: ref is a branch, a tag or a full commit hash.
                            The default is the repository's HEAD.
                          maxLength: 255
                          type: string
                        secretRef:
                          description: |-
                            secretRef has the credentials: `username` and `password`, `bearerToken`, or `.dockerconfigjson`;
                            `identity` and `known_hosts` for SSH; `ca.crt`, `tls.crt` and `tls.key` for TLS.
                          properties:
                            name:
                              description: name of the Secret.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                        url:
                          description: url is `https://host/repository`, `ssh://user@host/repository`
                            or `user@host:repository`.
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: must be https://host/repository, ssh://user@host/repository
                              or user@host:repository; credentials belong in secretRef
                            rule: self.matches('^(https?://[^/@]+(/|$)|ssh://([^/@:]+@)?[^/@]+/|[^/@:]+@[^/@:]+:)')
                      required:
                      - url
                      type: object
                    helm:
                      description: helm has the release name and the values, for any
                        source that is a chart.
                      properties:
                        releaseName:
                          description: releaseName is `.Release.Name`. The default
                            is the Placement's name.
                          maxLength: 53
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        values:
                          description: values are merged last. They may use variables.
                            Whoever can read the Placement can read them.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFrom:
                          description: valuesFrom are merged over the chart's own
                            values, in order.
                          items:
                            description: ValuesSource is one place to read a chart's
                              values from.
                            properties:
                              configMapRef:
                                description: configMapRef reads every key of a ConfigMap
                                  as a file of values, sorted by name.
                                properties:
                                  name:
                                    description: name of the ConfigMap.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                required:
                                - name
                                type: object
                              path:
                                description: path is a file of the same source, relative
                                  to the chart's folder.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              secretRef:
                                description: secretRef reads a Secret likewise. An
                                  object that contains one of its values is masked
                                  in diffs.
                                properties:
                                  name:
                                    description: name of the Secret.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                required:
                                - name
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of configMapRef, secretRef
                                and path
                              rule: '[has(self.configMapRef), has(self.secretRef),
                                has(self.path)].exists_one(set, set)'
                          maxItems: 20
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    inline:
                      description: inline is YAML or JSON text, with any number of
                        documents.
                      minLength: 1
                      type: string
                    oci:
                      description: oci reads a path of an artifact in an OCI registry.
                      properties:
                        interval:
                          default: 1m
                          description: interval is how often the server is asked for
                            changes. A new run always asks.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 90s,
                              10m or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        path:
                          description: path is read as that of a Git source is.
                          maxLength: 1024
                          type: string
                        ref:
                          description: ref is a tag, or a digest such as `sha256:...`.
                            The default is `latest`.
                          maxLength: 255
                          type: string
                        secretRef:
                          description: |-
                            secretRef has the credentials: `username` and `password`, `bearerToken`, or `.dockerconfigjson`;
                            `identity` and `known_hosts` for SSH; `ca.crt`, `tls.crt` and `tls.key` for TLS.
                          properties:
                            name:
                              description: name of the Secret.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                        url:
                          description: url is `oci://host/repository`, without a tag.
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: must be oci://host/repository; a tag belongs
                              in ref, and credentials in secretRef
                            rule: self.matches('^oci://[^/@]+/[^:@]+$')
                      required:
                      - url
                      type: object
                    secretRef:
                      description: |-
                        secretRef reads a Secret as configMapRef reads a ConfigMap. Its objects are encrypted in
                        snapshots, and masked in diffs.
                      properties:
                        name:
                          description: name of the Secret.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of configMapRef, inline, secretRef, git,
                      oci and chart
                    rule: '[has(self.configMapRef), has(self.inline), has(self.secretRef),
                      has(self.git), has(self.oci), has(self.chart)].exists_one(set,
                      set)'
                  - fieldPath: .helm
                    message: an inline source cannot be a chart
                    rule: '!has(self.helm) || !has(self.inline)'
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              strategyName:
                description: strategyName, when set, is the UpdateStrategy that this
                  Placement's runs use, and no other.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              suspend:
                description: |-
                  suspend takes effect without a run: no cluster is admitted, no drift is corrected, and the manager
                  makes no run. Clusters in flight finish.
                type: boolean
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
              version:
                description: |-
                  version names the release for people. The default is the first source's chart version, tag
                  or commit.
                maxLength: 128
                type: string
            required:
            - sources
            - targetSelector
            type: object
          status:
            default: {}
            description: status says what the sources have now, and which run holds
              the Placement's lock.
            properties:
              activeRun:
                description: activeRun names the run that holds the lock, from its
                  start to its end, stopped or not.
                type: string
              catchUpRun:
                description: |-
                  catchUpRun is the catch-up run that is under way. It has a lock of its own, and no other run
                  takes the Placement until it has ended.
                properties:
                  initializedTime:
                    description: initializedTime is when the run fixed its plan.
                    format: date-time
                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                    type: string
                  name:
                    description: name of the run.
                    type: string
                  uid:
                    description: uid of the run.
                    type: string
                required:
                - initializedTime
                - name
                - uid
                type: object
              conditions:
                description: conditions are Ready, SourcesReady, UpToDate and Stalled.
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
              content:
                description: content is what the sources had when they could last
                  be built.
                properties:
                  digest:
                    description: digest identifies the content.
                    type: string
                  overrides:
                    description: overrides say whom each override selects, and which
                      variables it uses.
                    items:
                      description: OverrideSummary is an override without its patches.
                      properties:
                        targetSelector:
                          description: targetSelector picks the SyncTargets that get
                            the patches.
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
                        variables:
                          description: variables are those that the patches use.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - targetSelector
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  variables:
                    description: variables are those that the content uses.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - digest
                type: object
              lastAttempt:
                description: lastAttempt is the last change that has had a run.
                properties:
                  digest:
                    description: digest is that of the sources' content.
                    type: string
                  initializedTime:
                    description: initializedTime is when the run fixed its plan.
                    format: date-time
                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                    type: string
                  isRollback:
                    description: isRollback says that a person has shipped an earlier
                      snapshot in place of that content.
                    type: boolean
                  runName:
                    description: runName is the run.
                    type: string
                  targetChanges:
                    description: |-
                      targetChanges has a hash for each cluster that was to get other variables or overrides, or to lose
                      the Placement, and has not yet.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - initializedTime
                - runName
                type: object
              lastRelease:
                description: lastRelease is what a cluster catches up to.
                properties:
                  adoptionPolicy:
                    description: adoptionPolicy is the one that the run used.
                    enum:
                    - Never
                    - Always
                    type: string
                  driftPolicy:
                    description: driftPolicy is the one that the run used.
                    enum:
                    - Correct
                    - Report
                    - Ignore
                    type: string
                  excludedTargets:
                    description: excludedTargets have failed on this release, or a
                      person has skipped them. They do not catch up.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  initializedTime:
                    description: initializedTime is when the run fixed its plan.
                    format: date-time
                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                    type: string
                  resourceSnapshotDigest:
                    description: resourceSnapshotDigest is that snapshot's digest.
                    type: string
                  resourceSnapshotIndex:
                    description: resourceSnapshotIndex is the snapshot that it shipped.
                    format: int32
                    type: integer
                  runName:
                    description: runName is the run.
                    type: string
                  sources:
                    description: sources say which commits, artifacts and charts it
                      shipped.
                    items:
                      description: SourceRevision says what a source was when it was
                        read.
                      properties:
                        index:
                          description: index is the source's position in the Placement,
                            from 0.
                          format: int32
                          type: integer
                        revision:
                          description: revision is the commit, or the digest of the
                            artifact or the packaged chart.
                          maxLength: 255
                          type: string
                        url:
                          description: url is the server's, for a source that has
                            one.
                          maxLength: 2400
                          type: string
                        version:
                          description: version is the chart's version, or else the
                            tag, or else the start of the revision.
                          maxLength: 255
                          type: string
                      required:
                      - index
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  strategyName:
                    description: strategyName is the one that the run named, if any.
                    type: string
                  version:
                    description: version names the release for people.
                    type: string
                required:
                - initializedTime
                - resourceSnapshotIndex
                - runName
                type: object
              lastRun:
                description: |-
                  lastRun is the run that most recently took the Placement. A run that initialized before it
                  fails as Stale.
                properties:
                  initializedTime:
                    description: initializedTime is when the run fixed its plan.
                    format: date-time
                    pattern: T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$
                    type: string
                  name:
                    description: name of the run.
                    type: string
                  uid:
                    description: uid of the run.
                    type: string
                required:
                - initializedTime
                - name
                - uid
                type: object
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              sources:
                description: sources say which commits, artifacts and charts that
                  was.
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
              upToDate:
                description: |-
                  upToDate is the selected clusters that hold the sources' content out of all, such as `2/5`. While
                  a run is under way, it changes only with the run's phase.
                type: string
              version:
                description: version is spec.version, or else that of the first of
                  those sources.
                type: string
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
