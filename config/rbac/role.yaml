---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-manager
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - approvalrequests
  - resourcesnapshots
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - deliveries
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - deliveries/status
  - dryruns/status
  - placements/status
  - synctargets/finalizers
  - synctargets/status
  - updateruns/status
  verbs:
  - update
- apiGroups:
  - fleet.sluice.dev
  resources:
  - dryruns
  verbs:
  - delete
  - get
  - list
  - watch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - placements
  - synctargets
  - updateruns
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - updatestrategies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  - roles
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
