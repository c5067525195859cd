---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: synctargets.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: SyncTarget
    listKind: SyncTargetList
    plural: synctargets
    singular: synctarget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .spec.location
      name: Location
      type: string
    - jsonPath: .spec.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.syncerVersion
      name: Syncer
      priority: 1
      type: string
    - jsonPath: .spec.timeZone
      name: Time Zone
      priority: 1
      type: string
    - jsonPath: .spec.unschedulable
      name: Unschedulable
      priority: 1
      type: boolean
    - jsonPath: .spec.suspend
      name: Suspend
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SyncTarget registers a member cluster. One syncer acts for it: on the hub, in the Deployment
          `synctarget-<name>`, or in Pull mode on the cluster itself.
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
            default: {}
            description: spec says how to reach the cluster. Every field is optional.
            properties:
              deletionPolicy:
                default: Orphan
                description: |-
                  deletionPolicy says what deleting this SyncTarget does to the objects that Sluice applied
                  to the cluster. It can still be changed while the deletion is under way.
                enum:
                - Orphan
                - Delete
                type: string
              kubeconfigSecretRef:
                description: |-
                  kubeconfigSecretRef names the cluster's kubeconfig. The default is the Secret that Cluster
                  API writes for a Cluster of the same name. Changing it restarts the syncer. Pull mode uses none.
                properties:
                  key:
                    description: key that contains the kubeconfig. The default is
                      `value`.
                    maxLength: 253
                    pattern: ^[-._a-zA-Z0-9]+$
                    type: string
                  name:
                    description: name of the Secret. The default is `<SyncTarget name>-kubeconfig`.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
              location:
                description: location says where the cluster is, such as a region.
                  Manifests read it as `${target.location}`.
                maxLength: 253
                type: string
              mode:
                default: Push
                description: mode says where the syncer runs. Changing it writes to
                  none of the cluster's applied objects.
                enum:
                - Push
                - Pull
                type: string
              suspend:
                description: suspend makes runs wait for this cluster, and ends the
                  correction of drift on it.
                type: boolean
              syncer:
                description: |-
                  syncer tunes the syncer's pod. Changing it restarts the syncer. In Pull mode it takes effect
                  when the cluster is next registered.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: nodeSelector of the pod.
                    type: object
                  resources:
                    description: resources of the syncer's container. With none given,
                      it requests 10m of CPU and 96Mi of memory.
                    properties:
                      limits:
                        description: limits are what the container may not exceed.
                        properties:
                          cpu:
                            anyOf:
                            - type: integer
                            - type: string
                            description: cpu in cores, such as 100m.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be an amount such as 100m, 2 or 128Mi
                              rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$'')'
                          ephemeral-storage:
                            anyOf:
                            - type: integer
                            - type: string
                            description: ephemeral-storage in bytes, such as 100Mi.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be an amount such as 100m, 2 or 128Mi
                              rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$'')'
                          memory:
                            anyOf:
                            - type: integer
                            - type: string
                            description: memory in bytes, such as 128Mi.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be an amount such as 100m, 2 or 128Mi
                              rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$'')'
                        type: object
                      requests:
                        description: requests are what the container is sure to get.
                        properties:
                          cpu:
                            anyOf:
                            - type: integer
                            - type: string
                            description: cpu in cores, such as 100m.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be an amount such as 100m, 2 or 128Mi
                              rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$'')'
                          ephemeral-storage:
                            anyOf:
                            - type: integer
                            - type: string
                            description: ephemeral-storage in bytes, such as 100Mi.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be an amount such as 100m, 2 or 128Mi
                              rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$'')'
                          memory:
                            anyOf:
                            - type: integer
                            - type: string
                            description: memory in bytes, such as 128Mi.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be an amount such as 100m, 2 or 128Mi
                              rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$'')'
                        type: object
                    type: object
                  tolerations:
                    description: tolerations of the pod.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              timeZone:
                description: timeZone is the one in which UpdateWindows open and close
                  for this cluster. The default is UTC.
                maxLength: 64
                type: string
              unschedulable:
                description: unschedulable makes runs skip this cluster. It keeps
                  what it has.
                type: boolean
              vars:
                additionalProperties:
                  description: VariableValue is the text that replaces a variable.
                  maxLength: 4096
                  type: string
                description: |-
                  vars are values that manifests read as `${target.vars.KEY}`. A change reaches the cluster with
                  the next run. They are copied into Deliveries, so they are no place for secrets.
                maxProperties: 100
                type: object
                x-kubernetes-validations:
                - message: a key is up to 63 letters, digits, dashes, dots and underscores
                  rule: self.all(key, key.matches('^[-._a-zA-Z0-9]{1,63}$'))
            type: object
          status:
            default: {}
            description: status says whether the syncer runs and reaches the cluster.
            properties:
              availableReplicas:
                description: availableReplicas mirrors the syncer Deployment's status.
                format: int32
                type: integer
              conditions:
                description: conditions are Connected and Ready, DeploymentReady in
                  Push mode, and Deleting and SyncerRefused while they are True.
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
              kubernetesVersion:
                description: kubernetesVersion is the cluster's version when it was
                  last reached.
                type: string
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              readyReplicas:
                description: readyReplicas mirrors the syncer Deployment's status.
                format: int32
                type: integer
              replicas:
                description: replicas mirrors the syncer Deployment's status.
                format: int32
                type: integer
              syncerImage:
                description: syncerImage, in Pull mode, is the image that registering
                  the cluster now would install.
                type: string
              syncerVersion:
                description: syncerVersion is the version of Sluice that the syncer
                  last reported.
                type: string
              tokenExpirationTime:
                description: tokenExpirationTime, in Pull mode, is when the syncer's
                  token for the hub expires unless it is renewed.
                format: date-time
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
