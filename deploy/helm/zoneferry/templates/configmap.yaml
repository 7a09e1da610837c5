{{- $_ := include "zoneferry.checks" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zoneferry.metadata" . | nindent 2 }}
data:
  zoneferry.yaml: |
    {{- include "zoneferry.config" . | nindent 4 }}
