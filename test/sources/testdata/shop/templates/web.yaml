apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {{- include "shop.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  progressDeadlineSeconds: 1
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {{- include "shop.labels" . | nindent 8 }}
      annotations: {checksum/licence: {{ sha256sum .Values.licence | quote }}}
    spec:
      containers:
      - name: web
        image: {{ .Values.image }}
        resources: {limits: {{ toJson .Values.limits }}}
