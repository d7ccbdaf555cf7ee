{{- with .Values.ingress }}
{{- if .enabled }}
{{- $gateway := (include "postrider.components" $ | fromJson).gateway }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "postrider.metadata" (list $ $gateway) | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecretName }}
  {{- end }}
  rules:
    - host: {{ required "ingress.enabled needs ingress.host" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ quote $gateway.fullname }}
                port:
                  number: {{ $.Values.gateway.service.port }}
{{- end }}
{{- end }}
