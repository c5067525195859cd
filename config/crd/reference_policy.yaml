# A CRD's own rules cannot see an object's namespace, so this refuses references that leave it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-local-references
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [infrastructure.cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
      apiVersions: [v1beta1]
      resources: [captclusters, captclustertemplates, captcontrolplanes, captcontrolplanetemplates, workspacetemplates, workspacetemplateapplies]
      operations: [CREATE, UPDATE]
  matchConditions:
  # An object from before this policy must still be able to lose its finalizer.
  - name: spec-changes
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: spec
    expression: "has(dyn(object.spec).template) ? dyn(object.spec).template.spec : dyn(object.spec)"
  - name: inputs
    expression: >-
      variables.spec.?forProvider.?varFiles.orValue([]) + variables.spec.?forProvider.?env.orValue([]) +
      variables.spec.?runner.?files.orValue([])
  - name: written
    expression: "[?variables.spec.?writeConnectionSecretToRef, ?dyn(object.spec).?writeConnectionSecretToRef]"
  - name: read
    expression: >-
      [?variables.spec.?vpcTemplateRef, ?variables.spec.?templateRef,
       ?variables.spec.?workspaceTemplateRef, ?variables.spec.?providerConfigRef] +
      variables.spec.?waitForSecrets.orValue([]) + variables.spec.?waitForWorkspaces.orValue([]) +
      variables.inputs.filter(i, has(i.secretKeyRef)).map(i, i.secretKeyRef) +
      variables.inputs.filter(i, has(i.configMapKeyRef)).map(i, i.configMapKeyRef)
  - name: foreign
    expression: (variables.read + variables.written).filter(r, !(r[?'namespace'].orValue('') in ['', request.namespace]))
  validations:
  - expression: size(variables.foreign) == 0
    messageExpression: >-
      'the reference to ' + string(variables.foreign[0].name) + ' names the namespace ' +
      string(variables.foreign[0]['namespace']) + '; a reference cannot leave its own, ' + request.namespace
    reason: Invalid
  - expression: variables.read.all(r, !has(r.type) && !has(r.labels))
    message: only writeConnectionSecretToRef takes a type or labels
    reason: Invalid
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-local-references
spec:
  policyName: sluice-local-references
  validationActions: [Deny]
