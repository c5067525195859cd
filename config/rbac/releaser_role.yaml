# A viewer who releases to Placements that exist, and steers their runs. With placements/release, the
# policies in release_policy.yaml limit what they may change.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-releaser
rules:
- apiGroups: [fleet.sluice.dev]
  resources: [approvalrequests, checks, deliveries, dryruns, notifiers, placements, resourcesnapshotparts, resourcesnapshots, synctargets, updateruns, updatestrategies, updatewindows]
  verbs: [get, list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [captclusters, captclustertemplates, workspacetemplateapplies, workspacetemplates]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [captcontrolplanes, captcontrolplanetemplates]
  verbs: [get, list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [get, list, watch]
- apiGroups: [fleet.sluice.dev]
  resources: [placements, placements/release]
  verbs: [patch]
- apiGroups: [fleet.sluice.dev]
  resources: [updateruns]
  verbs: [create, patch, delete]
- apiGroups: [fleet.sluice.dev]
  resources: [dryruns]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, create, patch, delete]
