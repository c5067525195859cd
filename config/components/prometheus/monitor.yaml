# The manager signs its own certificate, so the scrape cannot verify it. It therefore sends a
# token that can read metrics and do nothing else, rather than Prometheus's own.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: sluice
  namespace: sluice-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/component: manager
  endpoints:
  - port: https
    scheme: https
    tlsConfig:
      insecureSkipVerify: true
    authorization:
      credentials: {name: sluice-metrics-reader, key: token}
    # A series' namespace is that of its object, not the manager's.
    honorLabels: true
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluice-metrics-reader
  namespace: sluice-system
---
apiVersion: v1
kind: Secret
metadata:
  name: sluice-metrics-reader
  namespace: sluice-system
  annotations:
    kubernetes.io/service-account.name: sluice-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sluice-metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sluice-metrics-reader
subjects:
- kind: ServiceAccount
  name: sluice-metrics-reader
  namespace: sluice-system
