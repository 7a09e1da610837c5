{{- $exportPort := include "zoneferry.exportPort" . -}}
{{- /* With exports, the balancer belongs to the Service for outsiders. This one
keeps its name, so that the cluster's own stub keeps its address. */ -}}
{{- $ownsBalancer := and (eq .Values.service.type "LoadBalancer") (not $exportPort) -}}
{{- $isAnnotated := or $ownsBalancer (eq .Values.service.type "ClusterIP") -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "zoneferry.metadata" . | nindent 2 }}
  {{- with and $isAnnotated (include "zoneferry.serviceAnnotations" . | fromYaml) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ ternary "LoadBalancer" "ClusterIP" $ownsBalancer }}
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  {{- if $ownsBalancer }}
  {{- include "zoneferry.balancer" . | nindent 2 }}
  {{- end }}
  selector:
    {{- include "zoneferry.selector" . | nindent 4 }}
  ports:
    {{- include "zoneferry.servicePorts" (dict "root" . "targets" .Values.ports) | nindent 4 }}
