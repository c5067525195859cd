apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/fleet.sluice.dev_approvalrequests.yaml
- bases/fleet.sluice.dev_deliveries.yaml
- bases/fleet.sluice.dev_dryruns.yaml
- bases/fleet.sluice.dev_placements.yaml
- bases/fleet.sluice.dev_resourcesnapshotparts.yaml
- bases/fleet.sluice.dev_resourcesnapshots.yaml
- bases/fleet.sluice.dev_synctargets.yaml
- bases/fleet.sluice.dev_updateruns.yaml
- bases/fleet.sluice.dev_updatestrategies.yaml
- bases/infrastructure.cluster.x-k8s.io_captclusters.yaml
- bases/infrastructure.cluster.x-k8s.io_captclustertemplates.yaml
- bases/infrastructure.cluster.x-k8s.io_workspacetemplateapplies.yaml
- bases/infrastructure.cluster.x-k8s.io_workspacetemplates.yaml
- reference_policy.yaml
