{{- $exportPort := include "zoneferry.exportPort" . }}
{{- if $exportPort }}
{{- $isExposed := ne .Values.service.type "ClusterIP" -}}
# For other clusters. Port 53 leads to export_listen, which obeys the exports.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "zoneferry.name" . }}-export
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoneferry.labels" . | nindent 4 }}
    app.kubernetes.io/component: export
  {{- with and $isExposed (include "zoneferry.serviceAnnotations" . | fromYaml) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if $isExposed }}
  {{- include "zoneferry.exposure" . | nindent 2 }}
  {{- end }}
  selector:
    {{- include "zoneferry.selector" . | nindent 4 }}
  ports:
    {{- $targets := dict "dns" $exportPort "peer" .Values.ports.peer }}
    {{- include "zoneferry.servicePorts" (dict "root" . "targets" $targets "nodePorts" .Values.service.nodePorts) | nindent 4 }}
{{- end }}
