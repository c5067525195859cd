# For `promtool test rules`. `make test-alerts` runs it.
rule_files: [../../bin/alerts.yaml]
tests:
- name: a run that is stuck, through a change of reason, and none that waits as planned
  interval: 1m
  input_series:
  - {series: 'sluice_updaterun_waiting{namespace="a",name="stuck",reason="NoTargets"}', values: 1+0x9 stale}
  - {series: 'sluice_updaterun_waiting{namespace="a",name="stuck",reason="EmptyStage"}', values: _x10 1+0x10}
  - {series: 'sluice_updaterun_waiting{namespace="a",name="soaking",reason="WaitingForTimer"}', values: 1+0x1500}
  - {series: 'sluice_updaterun_waiting{namespace="a",name="checking",reason="WaitingForChecks"}', values: 1+0x1500}
  - {series: 'sluice_updaterun_waiting{namespace="a",name="frozen",reason="WaitingForWindow"}', values: 1+0x1500}
  - {series: 'sluice_updaterun_waiting{namespace="a",name="asking",reason="WaitingForApproval"}', values: 1+0x1500}
  alert_rule_test:
  - {eval_time: 14m, alertname: SluiceRunStuck}
  - eval_time: 16m
    alertname: SluiceRunStuck
    exp_alerts:
    - exp_labels: {namespace: a, name: stuck, severity: warning}
      exp_annotations: {summary: UpdateRun a/stuck cannot go on. Its message says why.}
  - eval_time: 1450m
    alertname: SluiceRunUnattended
    exp_alerts:
    - exp_labels: {namespace: a, name: asking, severity: info}
      exp_annotations: {summary: "UpdateRun a/asking has waited a day for a person, and holds its Placement."}
- name: a lost target, and not its neighbour
  interval: 1m
  input_series:
  - {series: 'sluice_synctarget_ready{namespace="a",name="lost",reason="Unreachable"}', values: 0+0x10}
  - {series: 'sluice_synctarget_ready{namespace="a",name="fine",reason="Ready"}', values: 1+0x10}
  alert_rule_test:
  - eval_time: 6m
    alertname: SluiceTargetLost
    exp_alerts:
    - exp_labels: {namespace: a, name: lost, severity: warning}
      exp_annotations: {summary: SyncTarget a/lost is not Ready.}
- name: failing applies of both kinds
  interval: 1m
  input_series:
  - {series: 'sluice_workspace_failing{namespace="a",name="vpc",reason="ApplyFailed"}', values: 1+0x20}
  - {series: 'sluice_deliveries{namespace="a",placement="shop",applied="False",reason="ApplyFailed"}', values: 2+0x20}
  - {series: 'sluice_deliveries{namespace="a",placement="shop",applied="False",reason="MemberUnreachable"}', values: 3+0x20}
  - {series: 'sluice_deliveries{namespace="a",placement="shop",applied="True",reason="Ready"}', values: 9+0x20}
  alert_rule_test:
  - eval_time: 16m
    alertname: SluiceApplyFailing
    exp_alerts:
    - exp_labels: {namespace: a, name: vpc, severity: warning}
      exp_annotations: {summary: WorkspaceTemplateApply a/vpc keeps failing.}
  - eval_time: 16m
    alertname: SluiceDeliveryFailing
    exp_alerts:
    - exp_labels: {namespace: a, placement: shop, severity: warning}
      exp_annotations: {summary: Placement a/shop is not applied on 2 of its clusters.}
- name: a Notifier that cannot send, and not its neighbour
  interval: 1m
  input_series:
  - {series: 'sluice_notifier_ready{namespace="a",name="chat",reason="SendFailed"}', values: 0+0x20}
  - {series: 'sluice_notifier_ready{namespace="a",name="fine",reason="Ready"}', values: 1+0x20}
  alert_rule_test:
  - eval_time: 16m
    alertname: SluiceNotifierFailing
    exp_alerts:
    - exp_labels: {namespace: a, name: chat, severity: warning}
      exp_annotations: {summary: Notifier a/chat cannot send its messages.}
- name: a manager that no longer leads
  interval: 1m
  input_series:
  - {series: 'leader_election_master_status{name="sluice-manager"}', values: 1+0x9 0+0x10}
  alert_rule_test:
  - {eval_time: 9m, alertname: SluiceManagerDown}
  - eval_time: 16m
    alertname: SluiceManagerDown
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: "No Sluice manager leads, so no run moves and no other Sluice alert can fire."}
