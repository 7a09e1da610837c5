{{- $exportPort := include "zoneferry.exportPort" . -}}
{{- /* With exports, the balancer or node port belongs to the Service for outsiders.
This one keeps its name, so that the cluster's own stub keeps its address. */ -}}
{{- $isExposed := and (ne .Values.service.type "ClusterIP") (not $exportPort) -}}
{{- $isAnnotated := or $isExposed (eq .Values.service.type "ClusterIP") -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "zoneferry.metadata" . | nindent 2 }}
  {{- with and $isAnnotated (include "zoneferry.serviceAnnotations" . | fromYaml) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ ternary .Values.service.type "ClusterIP" $isExposed }}
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  {{- if $isExposed }}
  {{- include "zoneferry.exposure" . | nindent 2 }}
  {{- end }}
  selector:
    {{- include "zoneferry.selector" . | nindent 4 }}
  ports:
    {{- $nodePorts := and $isExposed .Values.service.nodePorts }}
    {{- include "zoneferry.servicePorts" (dict "root" . "targets" .Values.ports "nodePorts" $nodePorts) | nindent 4 }}
