# It needs the webhook's URL: kubectl create secret generic chat --from-literal=address=https://...
apiVersion: fleet.sluice.dev/v1alpha1
kind: Notifier
metadata:
  name: chat
spec:
  secretRef: {name: chat}
  format: Slack
  events: [ApprovalNeeded, RunFailed, TargetLost, TargetRecovered]
