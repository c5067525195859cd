---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: workspacetemplateapplies.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - sluice
    kind: WorkspaceTemplateApply
    listKind: WorkspaceTemplateApplyList
    plural: workspacetemplateapplies
    shortNames:
    - wtapply
    singular: workspacetemplateapply
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].status
      name: Synced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].reason
      name: Reason
      type: string
    - jsonPath: .spec.templateRef.name
      name: Template
      type: string
    - jsonPath: .status.pendingPlan.id
      name: Plan
      type: string
    - jsonPath: .status.jobName
      name: Job
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          WorkspaceTemplateApply runs a WorkspaceTemplate, in Jobs, and keeps its state. Deleting it
          destroys what it built.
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
            description: spec says which template to run, with what, and when.
            properties:
              acknowledgedInterruption:
                description: |-
                  acknowledgedInterruption is the name of an interrupted Job whose status.unaccountedResources
                  you have dealt with. Runs then go on, and those resources are forgotten.
                maxLength: 63
                type: string
              applyPolicy:
                default: Manual
                description: |-
                  applyPolicy says which plans wait for approval. Until the first success, only one that
                  forgets a resource does.
                enum:
                - Manual
                - Automatic
                type: string
              approvedPlan:
                description: approvedPlan is the id of the pending plan to carry out.
                  It approves no other.
                maxLength: 63
                type: string
              destroyWithoutRefresh:
                description: |-
                  destroyWithoutRefresh destroys what the state lists, without reading resources or data sources first.
                  It is for a data source whose target is gone, and can still be set during a deletion.
                type: boolean
              driftCheckInterval:
                description: |-
                  driftCheckInterval is how long after a run to plan again, such as 6h. By default, only a
                  change gives a plan.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 30m or 6h
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                    && duration(self) >= duration('1s')
              retainWorkspaceOnDelete:
                description: |-
                  retainWorkspaceOnDelete keeps the resources and the state Secret when this object goes. A
                  later apply of the same name takes them over. It can still be set during a deletion.
                type: boolean
              templateRef:
                description: templateRef names the WorkspaceTemplate.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: labels are only for writeConnectionSecretToRef, and
                      are added to that Secret.
                    maxProperties: 32
                    type: object
                  name:
                    description: name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: namespace may be left out. If given, it must be the
                      namespace of the object that refers.
                    maxLength: 63
                    type: string
                  type:
                    description: 'type is only for writeConnectionSecretToRef: the
                      type of that Secret. It cannot change while the Secret exists.'
                    maxLength: 253
                    type: string
                required:
                - name
                type: object
              variables:
                additionalProperties:
                  type: string
                description: |-
                  variables replace `${key}` in the template. One named `region` also becomes AWS_REGION,
                  unless the template's env sets that, and cannot change while resources exist.
                maxProperties: 128
                type: object
                x-kubernetes-validations:
                - message: a name has letters, digits, _ and -, and starts with a
                    letter or _
                  rule: self.all(k, k.matches('^[A-Za-z_][-A-Za-z0-9_]*$'))
                - message: WORKSPACE_NAME is set by Sluice
                  rule: '!(''WORKSPACE_NAME'' in self)'
              waitForSecrets:
                description: waitForSecrets must exist before a plan or an apply starts.
                items:
                  description: Reference names an object in the same namespace.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      description: labels are only for writeConnectionSecretToRef,
                        and are added to that Secret.
                      maxProperties: 32
                      type: object
                    name:
                      description: name of the object.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: namespace may be left out. If given, it must be
                        the namespace of the object that refers.
                      maxLength: 63
                      type: string
                    type:
                      description: 'type is only for writeConnectionSecretToRef: the
                        type of that Secret. It cannot change while the Secret exists.'
                      maxLength: 253
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              waitForWorkspaces:
                description: |-
                  waitForWorkspaces are other applies that must be Ready before a plan or an apply starts.
                  They, in turn, are not destroyed until this one is gone.
                items:
                  description: Reference names an object in the same namespace.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      description: labels are only for writeConnectionSecretToRef,
                        and are added to that Secret.
                      maxProperties: 32
                      type: object
                    name:
                      description: name of the object.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: namespace may be left out. If given, it must be
                        the namespace of the object that refers.
                      maxLength: 63
                      type: string
                    type:
                      description: 'type is only for writeConnectionSecretToRef: the
                        type of that Secret. It cannot change while the Secret exists.'
                      maxLength: 253
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              writeConnectionSecretToRef:
                description: writeConnectionSecretToRef replaces the template's field
                  of the same name.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: labels are only for writeConnectionSecretToRef, and
                      are added to that Secret.
                    maxProperties: 32
                    type: object
                  name:
                    description: name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: namespace may be left out. If given, it must be the
                      namespace of the object that refers.
                    maxLength: 63
                    type: string
                  type:
                    description: 'type is only for writeConnectionSecretToRef: the
                      type of that Secret. It cannot change while the Secret exists.'
                    maxLength: 253
                    type: string
                required:
                - name
                type: object
            required:
            - templateRef
            type: object
          status:
            default: {}
            description: status says what was built, and what waits.
            properties:
              applied:
                description: applied is true from the first success on.
                type: boolean
              conditions:
                description: conditions are Ready, Synced and Paused, and StateAtRisk
                  while it is.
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
              jobName:
                description: jobName is the Job that runs, or that ran last. Its pod's
                  log has OpenTofu's output.
                type: string
              lastAppliedTime:
                description: lastAppliedTime is when a plan was last carried out in
                  full.
                format: date-time
                type: string
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              outputs:
                additionalProperties:
                  type: string
                description: outputs are those that are not sensitive and fit in 4
                  KiB. All but strings are JSON.
                type: object
              pendingPlan:
                description: pendingPlan waits for spec.approvedPlan.
                properties:
                  changes:
                    description: changes are the first 200, with the destructive ones
                      first. The Job's log has them all.
                    items:
                      description: PlannedChange is what a plan does to one resource.
                      properties:
                        action:
                          description: action is what happens to it.
                          enum:
                          - Create
                          - Update
                          - Import
                          - Replace
                          - Delete
                          - Forget
                          type: string
                        address:
                          description: address of the resource in the module.
                          type: string
                        attributes:
                          description: attributes that an Update or a Replace gives
                            new values.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - action
                      - address
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  id:
                    description: id stands for exactly these changes, to exactly this
                      state.
                    type: string
                  summary:
                    description: summary counts the changes.
                    type: string
                  text:
                    description: |-
                      text is the plan as OpenTofu prints it, with old and new values. Those that are sensitive, or
                      come from a Secret, are masked. A long one is cut, and says so.
                    type: string
                required:
                - id
                - summary
                type: object
              stateSecretName:
                description: stateSecretName is the Secret that contains the state.
                type: string
              unaccountedResources:
                description: |-
                  unaccountedResources may exist, but are not in the state, because the Job jobName was
                  interrupted. Nothing runs until spec.acknowledgedInterruption names it.
                items:
                  description: UnaccountedResource may exist, but is not in the state.
                  properties:
                    address:
                      description: address of the resource in the module.
                      type: string
                    id:
                      description: id is the provider's id for it, if the creation
                        finished.
                      type: string
                    progress:
                      description: progress is how far its creation had come.
                      enum:
                      - Planned
                      - Begun
                      - Finished
                      type: string
                  required:
                  - address
                  - progress
                  type: object
                type: array
                x-kubernetes-list-type: atomic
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
