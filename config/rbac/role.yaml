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
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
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
  - ""
  resources:
  - serviceaccounts/token
  verbs:
  - create
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - clusters.cluster.x-k8s.io
  resources:
  - customresourcedefinitions
  verbs:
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
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters/status
  verbs:
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinepools
  - machines
  verbs:
  - list
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - captcontrolplanes
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - captcontrolplanes/finalizers
  - captcontrolplanes/status
  verbs:
  - update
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
  - checks
  verbs:
  - create
  - delete
  - list
  - patch
  - watch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - checks/status
  - deliveries/status
  - dryruns/status
  - notifiers/status
  - placements/status
  - synctargets/finalizers
  - synctargets/status
  - updateruns/status
  - updatewindows/status
  verbs:
  - update
- apiGroups:
  - fleet.sluice.dev
  resources:
  - deliveries
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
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
  - notifiers
  - updatestrategies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - placements
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - resourcesnapshotparts
  verbs:
  - create
  - delete
  - get
- apiGroups:
  - fleet.sluice.dev
  resources:
  - synctargets
  - updateruns
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - fleet.sluice.dev
  resources:
  - updatewindows
  verbs:
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - captclusters
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - captclusters/finalizers
  - captclusters/status
  - workspacetemplateapplies/finalizers
  - workspacetemplateapplies/status
  verbs:
  - update
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - workspacetemplateapplies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - workspacetemplates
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
