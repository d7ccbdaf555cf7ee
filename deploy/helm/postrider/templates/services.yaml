{{- range $c := omit (include "postrider.components" . | fromJson) "relay" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "postrider.metadata" (list $ $c) | nindent 2 }}
  {{- with ($c.values.service).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if $c.backend }}
  # Callers spread their calls over every address of the name.
  clusterIP: None
  {{- else }}
  type: {{ $c.values.service.type }}
  {{- end }}
  selector:
    {{- toYaml $c.selector | nindent 4 }}
  ports:
    - name: {{ empty $c.backend | and $.Values.tls.gateway | ternary "https" $c.portName }}
      port: {{ ($c.values.service).port | default $c.port }}
      targetPort: {{ $c.portName }}
{{- end }}
