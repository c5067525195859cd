# Each expression drops the reason and the pod, so that a change of either does not restart its wait.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sluice
  namespace: sluice-system
spec:
  groups:
  - name: sluice
    rules:
    - alert: SluiceManagerDown
      expr: absent(leader_election_master_status{name="sluice-manager"} == 1)
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: No Sluice manager leads, so no run moves and no other Sluice alert can fire.
    - alert: SluiceRunStuck
      expr: max by (namespace, name) (sluice_updaterun_waiting{reason!~"WaitingFor(Approval|Checks|Placement|Timer|Window)"})
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: UpdateRun {{ $labels.namespace }}/{{ $labels.name }} cannot go on. Its message says why.
    - alert: SluiceRunUnattended
      expr: max by (namespace, name) (sluice_updaterun_waiting{reason="WaitingForApproval"} or sluice_updaterun_phase{phase="Stopped"})
      for: 1d
      labels: {severity: info}
      annotations:
        summary: UpdateRun {{ $labels.namespace }}/{{ $labels.name }} has waited a day for a person, and holds its Placement.
    - alert: SluiceTargetLost
      expr: max by (namespace, name) (sluice_synctarget_ready) == 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: SyncTarget {{ $labels.namespace }}/{{ $labels.name }} is not Ready.
    - alert: SluiceDeliveryFailing
      expr: sum by (namespace, placement) (sluice_deliveries{applied="False", reason!="MemberUnreachable"})
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: Placement {{ $labels.namespace }}/{{ $labels.placement }} is not applied on {{ $value }} of its clusters.
    - alert: SluiceApplyFailing
      expr: max by (namespace, name) (sluice_workspace_failing) == 1
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: WorkspaceTemplateApply {{ $labels.namespace }}/{{ $labels.name }} keeps failing.
    - alert: SluiceNotifierFailing
      expr: max by (namespace, name) (sluice_notifier_ready) == 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: Notifier {{ $labels.namespace }}/{{ $labels.name }} cannot send its messages.
