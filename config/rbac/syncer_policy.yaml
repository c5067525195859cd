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
      resources: [deliveries/status]
      operations: [UPDATE]
  matchConditions:
  - name: from-a-syncer
    expression: request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':synctarget-')
  validations:
  - expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':synctarget-' + oldObject.spec.targetName
    message: a syncer may report only on the Deliveries of its own SyncTarget
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-syncer-reports
spec:
  policyName: sluice-syncer-reports
  validationActions: [Deny]
