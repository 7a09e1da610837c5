apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "zoneferry.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "zoneferry.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "zoneferry.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/restart-settings" (include "zoneferry.restartDigest" .)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service's variables could be taken for ZONEFERRY_* settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- merge (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) .Values.podSecurityContext | toYaml | nindent 8 }}
      {{- range $key, $value := pick .Values "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.topologySpread.keys }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: {{ $.Values.topologySpread.whenUnsatisfiable }}
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "zoneferry.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: zoneferry
          {{- with .Values.image }}
          image: "{{ .repository }}:{{ .tag }}{{ with .digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: [serve, --config, /etc/zoneferry/config/zoneferry.yaml]
          env:
            - {name: GOMEMLIMIT, value: {{ include "zoneferry.goMemoryLimit" . }}MiB}
          ports:
            - {name: dns-udp, protocol: UDP, containerPort: {{ .Values.ports.dns }}}
            - {name: dns-tcp, protocol: TCP, containerPort: {{ .Values.ports.dns }}}
            {{- with include "zoneferry.exportPort" . }}
            - {name: export-udp, protocol: UDP, containerPort: {{ . }}}
            - {name: export-tcp, protocol: TCP, containerPort: {{ . }}}
            {{- end }}
            - {name: admin, protocol: TCP, containerPort: {{ .Values.ports.admin }}}
            {{- if .Values.federation.enabled }}
            - {name: peer, protocol: TCP, containerPort: {{ .Values.ports.peer }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 3
            timeoutSeconds: 2
          # Slow to give up: a restart loses the answers that cover an outage.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          # Whole folders, since a file mounted by subPath is never updated.
          volumeMounts:
            - {name: config, mountPath: /etc/zoneferry/config, readOnly: true}
            {{- if .Values.federation.enabled }}
            - {name: federation, mountPath: /etc/zoneferry/federation, readOnly: true}
            {{- end }}
            {{- range $i, $name := .Values.secrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/zoneferry/secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "zoneferry.name" . }}}
        {{- with .Values.federation }}
        {{- if .enabled }}
        - name: federation
          projected:
            defaultMode: 0440
            sources:
              - secret:
                  name: {{ quote .secretName }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              - {{ if .caConfigMap }}configMap{{ else }}secret{{ end }}:
                  name: {{ .caConfigMap | default .secretName | quote }}
                  items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- end }}
        {{- range $i, $name := .Values.secrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $name }}, defaultMode: 0440}
        {{- end }}
