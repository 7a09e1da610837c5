{{- /* A failed check has the better message, so run the checks before anything here can fail. */ -}}
{{- $_ := include "zoneferry.checkConsul" . -}}
{{- with include "zoneferry.testLookup" . }}
{{- $name := include "zoneferry.name" $ -}}
# "helm test" runs this pod. It looks up a name through the Service, as a client would.
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- /* With the gateways' name, the Services would send queries to this pod too. */}}
    {{- set (include "zoneferry.labels" $ | fromYaml) "app.kubernetes.io/name" "zoneferry-test" | toYaml | nindent 4 }}
  annotations:
    helm.sh/hook: test
    # The pod stays until the next test, so that its log can be read.
    helm.sh/hook-delete-policy: before-hook-creation
    consul.hashicorp.com/connect-inject: "false"
spec:
  restartPolicy: Never
  {{- include "zoneferry.podSettings" $ | nindent 2 }}
  containers:
    - name: doctor
      {{- include "zoneferry.containerSettings" $ | nindent 6 }}
      args:
        - doctor
        - {{ quote . }}
        - --gateway={{ $name }}.{{ $.Release.Namespace }}.svc:53
      resources:
        requests: {cpu: 10m}
        limits: {memory: 64Mi}
{{- end }}
