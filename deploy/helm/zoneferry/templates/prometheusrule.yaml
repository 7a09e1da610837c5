{{- if (.Values.prometheusRule).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "zoneferry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "zoneferry.labels" . | fromYaml) (.Values.prometheusRule.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- /* The file is a link to deploy/monitoring/alerts.yaml. "helm package" stores its contents. */}}
  {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | nindent 2 }}
{{- end }}
