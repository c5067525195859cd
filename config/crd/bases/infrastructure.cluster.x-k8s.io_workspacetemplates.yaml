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
  name: workspacetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - sluice
    kind: WorkspaceTemplate
    listKind: WorkspaceTemplateList
    plural: workspacetemplates
    singular: workspacetemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.forProvider.source
      name: Source
      type: string
    - jsonPath: .spec.template.metadata.version
      name: Version
      type: string
    - jsonPath: .spec.template.metadata.description
      name: Description
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          WorkspaceTemplate is an OpenTofu module, with its inputs and credentials. It does nothing until
          a WorkspaceTemplateApply names it. A change gives each such apply a plan.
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
            description: spec contains the template.
            properties:
              template:
                description: template describes a workspace.
                properties:
                  metadata:
                    description: metadata is for people. Changing it runs nothing.
                    properties:
                      description:
                        description: description says what the template builds.
                        type: string
                      tags:
                        additionalProperties:
                          type: string
                        description: tags are notes on the template. They do not reach
                          the module.
                        type: object
                      version:
                        description: version is any text. `kubectl get` shows it.
                        type: string
                    type: object
                  spec:
                    description: |-
                      spec says what to run. In vars values, env values and the names of references, `${key}`
                      stands for the apply's variable of that name and `${WORKSPACE_NAME}` for the apply's own
                      name. `$${` is a plain `${`.
                    properties:
                      forProvider:
                        description: forProvider is the module and its inputs.
                        properties:
                          enableTerraformCLILogging:
                            description: 'enableTerraformCLILogging is accepted for
                              CAPT''s templates, and ignored: a Job''s log always
                              has OpenTofu''s output.'
                            type: boolean
                          entrypoint:
                            description: entrypoint is the folder to run in, within
                              a Remote module. The default is its top.
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: must be a relative path without ..
                              rule: '!self.startsWith(''/'') && !(''/'' + self + ''/'').contains(''/../'')'
                          env:
                            description: env adds to OpenTofu's environment, and wins
                              over providerConfigRef.
                            items:
                              description: EnvVar is a variable in OpenTofu's environment.
                              properties:
                                configMapKeyRef:
                                  description: configMapKeyRef names the value.
                                  properties:
                                    key:
                                      description: key that contains the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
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
                                      description: namespace may be left out. If given,
                                        it must be the namespace of the object that
                                        refers.
                                      maxLength: 63
                                      type: string
                                    type:
                                      description: 'type is only for writeConnectionSecretToRef:
                                        the type of that Secret. It cannot change
                                        while the Secret exists.'
                                      maxLength: 253
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                name:
                                  description: name of the variable.
                                  maxLength: 200
                                  pattern: ^[A-Za-z_][-.A-Za-z0-9_]*$
                                  type: string
                                secretKeyRef:
                                  description: secretKeyRef names the value.
                                  properties:
                                    key:
                                      description: key that contains the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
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
                                      description: namespace may be left out. If given,
                                        it must be the namespace of the object that
                                        refers.
                                      maxLength: 63
                                      type: string
                                    type:
                                      description: 'type is only for writeConnectionSecretToRef:
                                        the type of that Secret. It cannot change
                                        while the Secret exists.'
                                      maxLength: 253
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                value:
                                  description: value is plain text.
                                  maxLength: 32768
                                  type: string
                              required:
                              - name
                              type: object
                              x-kubernetes-validations:
                              - message: give only one of value, secretKeyRef and
                                  configMapKeyRef
                                rule: '[has(self.value), has(self.secretKeyRef), has(self.configMapKeyRef)].filter(given,
                                  given).size() <= 1'
                            maxItems: 128
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          module:
                            description: |-
                              module is the text of main.tf, or any address that OpenTofu takes as a module's source.
                              Nothing in it is replaced, and its own backend is ignored.
                            maxLength: 262144
                            minLength: 1
                            type: string
                          source:
                            default: Inline
                            description: source says what module contains.
                            enum:
                            - Inline
                            - Remote
                            type: string
                          varFiles:
                            description: varFiles set the module's variables. A later
                              file wins.
                            items:
                              description: VarFile is a file of variables.
                              properties:
                                configMapKeyRef:
                                  description: configMapKeyRef names the file, for
                                    source ConfigMapKey.
                                  properties:
                                    key:
                                      description: key that contains the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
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
                                      description: namespace may be left out. If given,
                                        it must be the namespace of the object that
                                        refers.
                                      maxLength: 63
                                      type: string
                                    type:
                                      description: 'type is only for writeConnectionSecretToRef:
                                        the type of that Secret. It cannot change
                                        while the Secret exists.'
                                      maxLength: 253
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                format:
                                  default: HCL
                                  description: format of the file.
                                  enum:
                                  - HCL
                                  - JSON
                                  type: string
                                secretKeyRef:
                                  description: secretKeyRef names the file, for source
                                    SecretKey.
                                  properties:
                                    key:
                                      description: key that contains the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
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
                                      description: namespace may be left out. If given,
                                        it must be the namespace of the object that
                                        refers.
                                      maxLength: 63
                                      type: string
                                    type:
                                      description: 'type is only for writeConnectionSecretToRef:
                                        the type of that Secret. It cannot change
                                        while the Secret exists.'
                                      maxLength: 253
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                source:
                                  description: source says which reference is used.
                                  enum:
                                  - ConfigMapKey
                                  - SecretKey
                                  type: string
                              required:
                              - source
                              type: object
                              x-kubernetes-validations:
                              - message: give configMapKeyRef for source ConfigMapKey,
                                  or secretKeyRef for source SecretKey
                                rule: has(self.configMapKeyRef) == (self.source ==
                                  'ConfigMapKey') && has(self.secretKeyRef) == (self.source
                                  == 'SecretKey')
                            maxItems: 32
                            type: array
                            x-kubernetes-list-type: atomic
                          vars:
                            description: vars set the module's variables, and win
                              over varFiles.
                            items:
                              description: Var sets one of a module's variables.
                              properties:
                                key:
                                  description: key is a variable that the module declares.
                                  maxLength: 253
                                  pattern: ^[A-Za-z_][-A-Za-z0-9_]*$
                                  type: string
                                value:
                                  description: value is plain text. For a variable
                                    that is declared as a list, map or object, it
                                    is HCL.
                                  maxLength: 32768
                                  type: string
                              required:
                              - key
                              - value
                              type: object
                            maxItems: 256
                            type: array
                            x-kubernetes-list-map-keys:
                            - key
                            x-kubernetes-list-type: map
                        required:
                        - module
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .entrypoint
                          message: is only for source Remote
                          rule: self.source == 'Remote' || !has(self.entrypoint) ||
                            size(self.entrypoint) == 0
                      providerConfigRef:
                        description: |-
                          providerConfigRef names a Secret whose keys become OpenTofu's environment, such as
                          AWS_ACCESS_KEY_ID. A workload identity needs none.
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
                            description: namespace may be left out. If given, it must
                              be the namespace of the object that refers.
                            maxLength: 63
                            type: string
                          type:
                            description: 'type is only for writeConnectionSecretToRef:
                              the type of that Secret. It cannot change while the
                              Secret exists.'
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                      runner:
                        description: runner tunes the pod that runs OpenTofu.
                        properties:
                          files:
                            description: files are put in OpenTofu's home folder,
                              such as the key for a private Git module.
                            items:
                              description: RunnerFile is a file that only the runner's
                                user can read.
                              properties:
                                path:
                                  description: path is relative to $HOME, such as
                                    `.netrc` or `.ssh/id_ed25519`.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a relative path without ..
                                    rule: '!self.startsWith(''/'') && !(''/'' + self
                                      + ''/'').contains(''/../'')'
                                secretKeyRef:
                                  description: secretKeyRef names its content.
                                  properties:
                                    key:
                                      description: key that contains the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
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
                                      description: namespace may be left out. If given,
                                        it must be the namespace of the object that
                                        refers.
                                      maxLength: 63
                                      type: string
                                    type:
                                      description: 'type is only for writeConnectionSecretToRef:
                                        the type of that Secret. It cannot change
                                        while the Secret exists.'
                                      maxLength: 253
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                              required:
                              - path
                              - secretKeyRef
                              type: object
                            maxItems: 16
                            type: array
                            x-kubernetes-list-map-keys:
                            - path
                            x-kubernetes-list-type: map
                          memory:
                            anyOf:
                            - type: integer
                            - type: string
                            description: memory is the pod's request and its limit.
                              The default, 1536Mi, suits the AWS provider.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be an amount such as 512Mi or 2Gi
                              rule: 'type(self) == int ? self > 0 : self.matches(''^[1-9][0-9]{0,18}([.][0-9]{1,9})?([kMGT]|[KMGT]i)?$'')'
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: nodeSelector of the pod.
                            type: object
                          podAnnotations:
                            additionalProperties:
                              type: string
                            description: podAnnotations are added to the pod, such
                              as one that keeps a mesh from injecting its sidecar.
                            maxProperties: 32
                            type: object
                          serviceAccountName:
                            description: |-
                              serviceAccountName is an account of yours to run as, for a cloud's workload identity. Sluice
                              lets it read and update the state Secret. By default each apply gets an account of its own.
                            maxLength: 253
                            type: string
                          timeout:
                            description: |-
                              timeout ends a run that takes longer. OpenTofu is interrupted, and has 5 minutes to save its
                              state. By default there is no limit.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 1s, such as
                                30m or 2h
                              rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                && duration(self) >= duration('1s')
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
                      writeConnectionSecretToRef:
                        description: writeConnectionSecretToRef names a Secret to
                          create with every output, sensitive or not.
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
                            description: namespace may be left out. If given, it must
                              be the namespace of the object that refers.
                            maxLength: 63
                            type: string
                          type:
                            description: 'type is only for writeConnectionSecretToRef:
                              the type of that Secret. It cannot change while the
                              Secret exists.'
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - forProvider
                    type: object
                required:
                - spec
                type: object
              writeConnectionSecretToRef:
                description: writeConnectionSecretToRef is where CAPT has it. The
                  one in template.spec wins.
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
            - template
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
