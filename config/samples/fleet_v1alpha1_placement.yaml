apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata:
  name: hello
spec:
  targetSelector: {} # every SyncTarget in this namespace
  defaultNamespace: hello
  strategyName: canary-first
  sources:
  - configMapRef: {name: hello}
