# Reads everything of Sluice's, the manifests in Placements and snapshots included.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-viewer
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
