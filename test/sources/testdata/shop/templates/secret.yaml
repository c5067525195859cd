{{- $existing := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ $existing | dig "data" "password" (.Values.password | default (randAlphaNum 24) | b64enc) }}
