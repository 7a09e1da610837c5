{{- if .Values.federation.certificate.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "zoneferry.metadata" . | nindent 2 }}
spec:
  secretName: {{ quote .Values.federation.secretName }}
  # The zones that this cluster may announce, not the address that peers dial.
  dnsNames: {{ toJson .Values.federation.certificate.dnsNames }}
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml .Values.federation.certificate.issuerRef | nindent 4 }}
{{- end }}
