# A viewer who decides on the requests that runs make.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-approver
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
  resources: [approvalrequests]
  verbs: [update, patch]
- apiGroups: [fleet.sluice.dev]
  resources: [dryruns]
  verbs: [create, delete]
