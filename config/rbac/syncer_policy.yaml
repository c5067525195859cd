# RBAC cannot narrow a right by label, so without this a syncer could report for any target in
# its namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-syncer-reports
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [fleet.sluice.dev]
      apiVersions: [v1alpha1]
      resources: [checks/status, deliveries/status, dryruns/status]
      operations: [UPDATE]
  matchConditions:
  - name: from-a-syncer
    expression: request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':synctarget-')
  validations:
  - expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':synctarget-' + oldObject.spec.targetName
    message: a syncer may report only for its own SyncTarget
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-syncer-reports
spec:
  policyName: sluice-syncer-reports
  validationActions: [Deny]
---
# Nor can RBAC narrow a right to some fields. With a finalizer on its Lease, a syncer could keep
# its SyncTarget from being deleted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-syncer-lease
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels:
        app.kubernetes.io/managed-by: sluice
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: [v1]
      resources: [leases]
      operations: [UPDATE]
  matchConditions:
  - name: from-a-syncer
    expression: request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':synctarget-')
  validations:
  - expression: >-
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    message: a syncer may not change the labels, finalizers or owners of its Lease
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-syncer-lease
spec:
  policyName: sluice-syncer-lease
  validationActions: [Deny]
---
# A syncer in Pull mode renews its own token. Without this, a stolen one could be traded for one that lasts for years.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-syncer-token
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [serviceaccounts/token]
      operations: [CREATE]
  matchConditions:
  - name: from-a-syncer
    expression: request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':synctarget-')
  validations:
  - expression: object.spec.expirationSeconds <= 30 * 24 * 60 * 60
    message: a syncer may not ask for a token that lasts over 30 days
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-syncer-token
spec:
  policyName: sluice-syncer-token
  validationActions: [Deny]
