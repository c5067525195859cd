# `started` is left out, so that applying this again does not stop the run. To start it:
#   kubectl patch updaterun hello-1 --type merge -p '{"spec":{"started":true}}'
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateRun
metadata:
  name: hello-1
spec:
  placementName: hello
