apiVersion: v1
kind: Service
metadata:
  name: sluice-metrics
  namespace: sluice-system
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: manager
spec:
  selector:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: manager
  ports:
  - name: https
    port: 8443
    targetPort: metrics
