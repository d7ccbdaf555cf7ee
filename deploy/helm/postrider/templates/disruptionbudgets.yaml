{{- if .Values.disruptionBudget.enabled }}
{{- range $c := include "postrider.components" . | fromJson }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "postrider.metadata" (list $ $c) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.disruptionBudget.maxUnavailable }}
  # While Postgres is down no pod is ready, and that must not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- toYaml $c.selector | nindent 6 }}
{{- end }}
{{- end }}
