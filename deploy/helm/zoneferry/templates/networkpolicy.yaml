{{- if .Values.networkPolicy.enabled }}
{{- $outside := list }}
{{- if eq .Values.service.type "LoadBalancer" }}
{{- range .Values.service.sourceRanges }}
{{- $outside = append $outside (dict "ipBlock" (dict "cidr" .)) }}
{{- end }}
{{- end }}
{{- /* Health checks, and TCP to the peer port, come from the NLB's own addresses. */}}
{{- $nlb := list }}
{{- if .Values.nlb.enabled }}
{{- range .Values.nlb.subnets }}
{{- $nlb = append $nlb (dict "ipBlock" (dict "cidr" (print .address "/32"))) }}
{{- end }}
{{- end }}
{{- $everyPod := list (dict "namespaceSelector" dict) }}
{{- $thisNamespace := list (dict "podSelector" dict) -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "zoneferry.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "zoneferry.selector" . | nindent 6 }}
  # Upstreams and peers are learned while running, so egress stays open.
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: UDP, port: {{ .Values.ports.dns }}}
        - {protocol: TCP, port: {{ .Values.ports.dns }}}
      from:
        {{- concat $everyPod $outside .Values.networkPolicy.dnsFrom | toYaml | nindent 8 }}
    - ports:
        - {protocol: TCP, port: {{ .Values.ports.admin }}}
      from:
        {{- concat $thisNamespace $nlb .Values.networkPolicy.adminFrom | toYaml | nindent 8 }}
    {{- if .Values.federation.enabled }}
    - ports:
        - {protocol: TCP, port: {{ .Values.ports.peer }}}
      from:
        - podSelector:
            matchLabels:
              {{- include "zoneferry.selector" . | nindent 14 }}
        {{- if .Values.ingressNginx.enabled }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.ingressNginx.namespace }}}
          podSelector:
            matchLabels: {{ toJson .Values.ingressNginx.selector }}
        {{- end }}
        {{- with concat $outside $nlb .Values.networkPolicy.peerFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- end }}
{{- end }}
