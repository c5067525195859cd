apiVersion: v1
kind: Namespace
metadata:
  name: sluice-inventory
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluice
  namespace: sluice-inventory
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluice-inventory
  namespace: sluice-inventory
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluice-inventory
  namespace: sluice-inventory
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sluice-inventory
subjects:
- kind: ServiceAccount
  name: sluice
  namespace: sluice-inventory
