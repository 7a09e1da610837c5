apiVersion: v1
kind: Service
metadata:
  {{- include "zoneferry.metadata" . | nindent 2 }}
  {{- with include "zoneferry.serviceAnnotations" . | fromYaml }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  {{- if eq .Values.service.type "LoadBalancer" }}
  loadBalancerSourceRanges: {{ toJson .Values.service.sourceRanges }}
  {{- with .Values.service.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  {{- if .Values.nlb.enabled }}
  # The NLB sends to pods, and a node port would get round the source ranges.
  allocateLoadBalancerNodePorts: false
  {{- else }}
  # Keeps the client's address for "allow" to judge.
  externalTrafficPolicy: Local
  {{- end }}
  {{- end }}
  selector:
    {{- include "zoneferry.selector" . | nindent 4 }}
  ports:
    {{- include "zoneferry.servicePorts" (dict "root" . "targets" .Values.ports) | nindent 4 }}
