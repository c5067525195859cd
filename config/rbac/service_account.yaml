apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluice-manager
  namespace: sluice-system
