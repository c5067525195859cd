# A web server with one page: the app that the samples and `make demo` roll out.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
data:
  index.html: |
    <h1>Hello from Sluice</h1>
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 2
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      containers:
      - name: web
        image: busybox:1.37
        command: [httpd, -f, -p, "8080", -h, /site]
        readinessProbe:
          httpGet: {path: /, port: 8080}
        volumeMounts:
        - {name: site, mountPath: /site}
      volumes:
      - name: site
        configMap: {name: hello}
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  selector: {app: hello}
  ports:
  - {port: 80, targetPort: 8080}
