{{/*
Port 53 on both protocols, and the peer port if federation is on. Takes the root,
the target ports and any node ports. The AWS controller builds its TCP_UDP
listener from the first entry alone, so both have one target, given by number.
*/}}
{{- define "zoneferry.servicePorts" -}}
{{- $nodePorts := .nodePorts | default dict -}}
- {name: dns-udp, protocol: UDP, port: 53, targetPort: {{ .targets.dns }}{{ with $nodePorts.dns }}, nodePort: {{ . }}{{ end }}}
- {name: dns-tcp, protocol: TCP, port: 53, targetPort: {{ .targets.dns }}{{ with $nodePorts.dns }}, nodePort: {{ . }}{{ end }}}
{{- if .root.Values.federation.enabled }}
- {name: peer, protocol: TCP, port: {{ .root.Values.ports.peer }}, targetPort: {{ .targets.peer }}{{ with $nodePorts.peer }}, nodePort: {{ . }}{{ end }}}
{{- end }}
{{- end -}}

{{/* The part of a Service's spec that only the types LoadBalancer and NodePort have. */}}
{{- define "zoneferry.exposure" -}}
{{- if eq .Values.service.type "LoadBalancer" -}}
loadBalancerSourceRanges: {{ toJson .Values.service.sourceRanges }}
{{- with .Values.service.loadBalancerClass }}
loadBalancerClass: {{ quote . }}
{{- end }}
{{- end }}
{{- if .Values.nlb.enabled }}
# The NLB sends to pods, and a node port would get round the source ranges.
allocateLoadBalancerNodePorts: false
{{- else }}
# Keeps the client's address for "allow" to judge.
externalTrafficPolicy: Local
{{- end }}
{{- end -}}

{{/* The NLB's annotations, overridden by service.annotations. */}}
{{- define "zoneferry.serviceAnnotations" -}}
{{- $annotations := dict -}}
{{- if .Values.nlb.enabled -}}
  {{- range $key, $value := include "zoneferry.nlb" . | fromYaml -}}
    {{- $_ := set $annotations (print "service.beta.kubernetes.io/aws-load-balancer-" $key) $value -}}
  {{- end -}}
{{- end -}}
{{- mergeOverwrite $annotations .Values.service.annotations | toYaml -}}
{{- end -}}

{{- define "zoneferry.nlb" -}}
{{- $ids := list -}}
{{- $addresses := list -}}
{{- range .Values.nlb.subnets -}}
  {{- $ids = append $ids .id -}}
  {{- $addresses = append $addresses .address -}}
{{- end -}}
# This selects the AWS Load Balancer Controller. It does not mean public.
type: external
scheme: internal
nlb-target-type: ip
enable-tcp-udp-listener: "true"
subnets: {{ join "," $ids | quote }}
private-ipv4-addresses: {{ join "," $addresses | quote }}
# Clients hold fixed addresses, so one in a zone with no pod must still answer.
attributes: load_balancing.cross_zone.enabled=true
# An NLB cannot check UDP.
healthcheck-protocol: HTTP
healthcheck-port: "{{ .Values.ports.admin }}"
healthcheck-path: /readyz
# Unless they are cut, busy flows stay on a pod that has gone.
target-group-attributes: deregistration_delay.timeout_seconds={{ .Values.nlb.deregistrationDelaySeconds }},deregistration_delay.connection_termination.enabled=true
{{- end -}}
