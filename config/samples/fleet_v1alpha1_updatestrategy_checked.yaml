# A strategy that goes on only if the canary serves well, and passes a smoke test.
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata:
  name: checked
spec:
  onFailure: Rollback
  stages:
  - name: canary
    labelSelector:
      matchLabels: {env: canary}
    afterStageTasks:
    - type: Metric
      metric:
        service: {namespace: monitoring, name: prometheus, port: 9090}
        initialDelay: 2m # As long as the query looks back.
        duration: 10m
        interval: 30s
        queries:
        - name: errors
          query: >-
            (sum(rate(http_requests_total{namespace="hello", code=~"5.."}[2m])) or vector(0))
            / sum(rate(http_requests_total{namespace="hello"}[2m]))
          max: "0.01"
    - type: Job
      job:
        namespace: hello
        timeout: 2m
        template:
          template:
            spec:
              containers:
              - name: smoke
                image: busybox:1.37
                command: [wget, -qO-, "http://hello/?cluster=${target.name}"]
  - name: prod
    labelSelector: {}
    maxConcurrency: 25%
