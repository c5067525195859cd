# RBAC cannot narrow a right to some fields. A releaser is whoever has placements/release and may not
# edit strategies, so no other role loses a right to these policies.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-releaser
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [fleet.sluice.dev]
      apiVersions: [v1alpha1]
      resources: [placements, updateruns]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: from-a-releaser
    expression: >-
      authorizer.group('fleet.sluice.dev').resource('placements').subresource('release').namespace(request.namespace).check('patch').allowed() &&
      !authorizer.group('fleet.sluice.dev').resource('updatestrategies').namespace(request.namespace).check('patch').allowed()
  variables:
  - name: isPlacement
    expression: request.resource.resource == 'placements'
  - name: spec
    expression: dyn(object).spec
  - name: old
    expression: "oldObject == null ? {} : dyn(oldObject).spec"
  - name: secrets
    expression: >-
      [variables.spec, variables.old].map(spec, spec.?sources.orValue([]).map(s,
        ([s, s.?git.orValue({}), s.?oci.orValue({}), s.?chart.orValue({})] + s.?helm.?valuesFrom.orValue([])).map(r, r.?secretRef.?name.orValue(''))))
  validations:
  - expression: >-
      !variables.isPlacement ||
      [variables.spec, variables.old].all(spec, spec.all(field, field in ['sources', 'version'] || variables.spec[?field] == variables.old[?field])) &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    message: a releaser may change only the sources and the version of a Placement
    reason: Forbidden
  - expression: >-
      !variables.isPlacement ||
      variables.secrets[0].all(names, names.all(name, name == '' || variables.secrets[1].exists(known, name in known))) ||
      authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()
    message: a releaser who may not read Secrets may not give a Placement another one, since a chart could print it
    reason: Forbidden
  - expression: variables.isPlacement || variables.spec.?skipTargets.orValue([]).all(name, name in variables.old.?skipTargets.orValue([]))
    message: a releaser may not skip a cluster, since its health is a gate
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-releaser
spec:
  policyName: sluice-releaser
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-runs
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [fleet.sluice.dev]
      apiVersions: [v1alpha1]
      resources: [updateruns]
      operations: [CREATE, UPDATE]
  variables:
  - name: startedBy
    expression: object.metadata.?annotations[?'fleet.sluice.dev/started-by'].orValue('')
  - name: mayOverride
    expression: >-
      authorizer.group('fleet.sluice.dev').resource('placements').namespace(request.namespace).name(object.spec.placementName).check('override-strategy').allowed()
  validations:
  - expression: oldObject != null || !has(object.spec.strategyOverride) || variables.mayOverride
    message: a strategy other than the Placement's needs the verb override-strategy on that Placement
    reason: Forbidden
  - expression: >-
      !object.spec.?ignoreWindows.orValue(false) || oldObject != null && oldObject.spec.?ignoreWindows.orValue(false) || variables.mayOverride
    message: ignoreWindows needs the verb override-strategy on the Placement
    reason: Forbidden
  - expression: >-
      variables.startedBy == '' ||
      oldObject != null && variables.startedBy == oldObject.metadata.?annotations[?'fleet.sluice.dev/started-by'].orValue('') ||
      variables.startedBy == request.userInfo.username && object.spec.?started.orValue(false)
    messageExpression: "'the annotation fleet.sluice.dev/started-by goes with spec.started, and must be your own name, ' + request.userInfo.username"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-runs
spec:
  policyName: sluice-runs
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-decisions
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [fleet.sluice.dev]
      apiVersions: [v1alpha1]
      resources: [approvalrequests]
      operations: [CREATE, UPDATE]
  validations:
  - expression: >-
      !has(object.spec.decidedBy) || object.spec.decidedBy == request.userInfo.username ||
      oldObject != null && object.spec.?decidedBy == oldObject.spec.?decidedBy
    messageExpression: "'spec.decidedBy must be your own name, ' + request.userInfo.username"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-decisions
spec:
  policyName: sluice-decisions
  validationActions: [Deny]
