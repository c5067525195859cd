{{- define "shop.labels" -}}
app: {{ .Release.Name }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "shop.job" -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .name }}
  labels: {task: {{ .name }}}
  annotations: {helm.sh/hook: {{ .events | quote }}}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: job, image: {{ .image | quote }}}]}
{{- end }}
