# Replicas find each other here, since a target cannot rely on reaching its own
# balancer. It also keeps the admin port off the Service that clients reach.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "zoneferry.name" . }}-replicas
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "zoneferry.labels" . | nindent 4 }}
    app.kubernetes.io/component: replicas
spec:
  clusterIP: None
  selector:
    {{- include "zoneferry.selector" . | nindent 4 }}
  ports:
    - {name: admin, protocol: TCP, port: {{ .Values.ports.admin }}}
    {{- if .Values.federation.enabled }}
    - {name: peer, protocol: TCP, port: {{ .Values.ports.peer }}}
    {{- end }}
