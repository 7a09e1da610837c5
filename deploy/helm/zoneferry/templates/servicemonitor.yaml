{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "zoneferry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "zoneferry.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "zoneferry.selector" . | nindent 6 }}
      app.kubernetes.io/component: replicas
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
