{{/* Cut to leave room for the longest suffix, "-replicas", in a DNS label. */}}
{{- define "zoneferry.name" -}}
{{- $name := ternary .Release.Name (printf "%s-zoneferry" .Release.Name) (contains "zoneferry" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "zoneferry.selector" -}}
app.kubernetes.io/name: zoneferry
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "zoneferry.labels" -}}
{{ include "zoneferry.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The metadata of an object that is named after the release. */}}
{{- define "zoneferry.metadata" -}}
name: {{ include "zoneferry.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "zoneferry.labels" . | nindent 2 }}
{{- end -}}
