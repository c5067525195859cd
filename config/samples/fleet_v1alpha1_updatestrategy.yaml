apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata:
  name: canary-first
spec:
  stages:
  - name: canary
    labelSelector:
      matchLabels: {env: canary}
  - name: prod
    labelSelector: {} # every target that no earlier stage took
    maxConcurrency: 25%
    timeout: 10m
