{{/* The part of a pod's spec that the gateways and the test pod have in common. */}}
{{- define "zoneferry.podSettings" -}}
automountServiceAccountToken: false
# A Service's variables could be taken for ZONEFERRY_* settings.
enableServiceLinks: false
securityContext:
  {{- merge (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) .Values.podSecurityContext | toYaml | nindent 2 }}
{{- range $key, $value := pick .Values "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* The part of a container's spec that they have in common. */}}
{{- define "zoneferry.containerSettings" -}}
{{- with .Values.image -}}
image: "{{ .repository }}:{{ .tag }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/*
The gateway pods' annotations. A mesh sidecar would intercept their connections,
so injection is off unless podAnnotations turns it on.
*/}}
{{- define "zoneferry.podAnnotations" -}}
{{- $digest := dict "checksum/restart-settings" (include "zoneferry.restartDigest" .) -}}
{{- merge $digest .Values.podAnnotations (dict "consul.hashicorp.com/connect-inject" "false") | toYaml -}}
{{- end -}}
