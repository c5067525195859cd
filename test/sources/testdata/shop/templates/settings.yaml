apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  region: {{ .Values.region | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Minor | quote }}
  hasMonitors: {{ .Capabilities.APIVersions.Has "monitoring.GROUP/v1/Monitor" | quote }}
  replicasKind: {{ kindOf .Values.replicas }}
  motd: {{ .Files.Get "files/motd.txt" | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: release}
data:
  install: {{ .Release.IsInstall | quote }}
  revision: {{ .Release.Revision | quote }}
  {{- if not .Values.password }}
  random: {{ randAlphaNum 16 | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: licence}
data:
  text: {{ printf "licensed under %s" .Values.licence | quote }}
{{- if .Capabilities.APIVersions.Has "GROUP/v1/Basket" }}
---
apiVersion: GROUP/v1
kind: Basket
metadata: {name: first}
spec: {size: {{ .Values.replicas }}}
{{- end }}
