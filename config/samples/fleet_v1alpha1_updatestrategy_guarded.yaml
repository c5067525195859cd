# A strategy that is safe to leave alone.
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata:
  name: guarded
spec:
  onFailure: Rollback
  stages:
  - name: canary
    labelSelector:
      matchLabels: {env: canary}
    timeout: 5m
    afterStageTasks:
    - {type: TimedWait, waitTime: 30s} # Make this long enough for a fault to show.
  - name: prod
    labelSelector: {}
    maxConcurrency: 25%
    maxFailures: 10%
    beforeStageTasks:
    - {type: Approval}
