# The manager reads its own Pod, to give syncers the same image.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluice-own-pod
  namespace: sluice-system
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluice-own-pod
  namespace: sluice-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sluice-own-pod
subjects:
- kind: ServiceAccount
  name: sluice-manager
  namespace: sluice-system
