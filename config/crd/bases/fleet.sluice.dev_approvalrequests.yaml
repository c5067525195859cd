---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: approvalrequests.fleet.sluice.dev
spec:
  group: fleet.sluice.dev
  names:
    categories:
    - sluice
    kind: ApprovalRequest
    listKind: ApprovalRequestList
    plural: approvalrequests
    singular: approvalrequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.runName
      name: Run
      type: string
    - jsonPath: .spec.side
      name: Side
      type: string
    - jsonPath: .spec.stageName
      name: Stage
      type: string
    - jsonPath: .spec.decision
      name: Decision
      type: string
    - jsonPath: .spec.decidedBy
      name: Decided By
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ApprovalRequest asks a person whether a run may pass a gate. Sluice creates it when the run
          reaches the gate, and an approver sets spec.decision. One made in advance does not count: the run
          picks the name only when it asks.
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
            description: spec names the gate, and takes the decision.
            properties:
              comment:
                description: comment says why. The run repeats it when it is rejected.
                maxLength: 512
                type: string
              decidedBy:
                description: decidedBy is the user who has decided. An admission policy
                  refuses any name but the requester's.
                maxLength: 512
                minLength: 1
                type: string
              decision:
                description: decision opens the gate, or fails the run. It is written
                  once.
                enum:
                - Approved
                - Rejected
                type: string
              requireIdentity:
                description: requireIdentity is the task's. It refuses a decision
                  without decidedBy.
                type: boolean
              runName:
                description: runName is the run that waits.
                maxLength: 63
                type: string
              runUID:
                description: runUID tells that run from others that had its name.
                maxLength: 128
                type: string
              side:
                description: side says whether the gate is before or after the stage.
                enum:
                - Before
                - After
                type: string
              stageName:
                description: stageName is the stage. The deletion stage is called
                  `(deletion)`.
                maxLength: 63
                type: string
            required:
            - runName
            - runUID
            - side
            - stageName
            type: object
            x-kubernetes-validations:
            - fieldPath: .decidedBy
              message: is written together with decision
              rule: has(self.decision) || !has(self.decidedBy)
            - fieldPath: .decidedBy
              message: is written once, together with decision
              rule: '!has(oldSelf.decision) || has(self.decidedBy) == has(oldSelf.decidedBy)
                && (!has(self.decidedBy) || self.decidedBy == oldSelf.decidedBy)'
            - fieldPath: .decidedBy
              message: this gate needs your user name, as 'kubectl auth whoami' prints
                it
              reason: FieldValueRequired
              rule: '!has(self.decision) || has(self.decidedBy) || !self.?requireIdentity.orValue(false)'
            - fieldPath: .requireIdentity
              message: cannot be changed
              rule: self.?requireIdentity.orValue(false) == oldSelf.?requireIdentity.orValue(false)
            - message: runName, runUID, stageName and side cannot be changed
              rule: self.runName == oldSelf.runName && self.runUID == oldSelf.runUID
                && self.stageName == oldSelf.stageName && self.side == oldSelf.side
            - fieldPath: .decision
              message: is written once; stop the run, or create a new one
              rule: '!has(oldSelf.decision) || has(self.decision) && self.decision
                == oldSelf.decision'
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.runName
    served: true
    storage: true
    subresources: {}
