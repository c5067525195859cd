# Rolls the syncers of Pull mode to another image. Give it a strategyName to go in stages.
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata:
  name: syncers
spec:
  targetSelector:
    matchLabels: {mode: pull} # a label of your own, such as from `register --labels mode=pull`
  defaultNamespace: sluice-inventory
  sources:
  - inline: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: syncer-default-${target.name} # "default" is the SyncTarget's namespace
        annotations:
          fleet.sluice.dev/apply: merge
          fleet.sluice.dev/prune: disabled # The image stays when the Placement goes.
      spec:
        template:
          spec:
            containers:
            - name: syncer
              image: registry.example.com/sluice:v1.2.3
