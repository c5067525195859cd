# A viewer who writes every kind that users write, and approves no gate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-operator
rules:
- apiGroups: [fleet.sluice.dev]
  resources: [approvalrequests, deliveries, dryruns, placements, resourcesnapshotparts, resourcesnapshots, synctargets, updateruns, updatestrategies]
  verbs: [get, list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [captclusters, captclustertemplates, workspacetemplateapplies, workspacetemplates]
  verbs: [get, list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [get, list, watch]
- apiGroups: [fleet.sluice.dev]
  resources: [placements, synctargets, updateruns, updatestrategies]
  verbs: [create, update, patch, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [captclusters, captclustertemplates, workspacetemplateapplies, workspacetemplates]
  verbs: [create, update, patch, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [fleet.sluice.dev]
  resources: [dryruns]
  verbs: [create, delete]
- apiGroups: [fleet.sluice.dev]
  resources: [placements]
  verbs: [override-strategy]
