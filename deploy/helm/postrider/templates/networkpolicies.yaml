{{- if .Values.networkPolicy.enabled }}
{{- $all := include "postrider.components" . | fromJson }}
{{- range $c := $all }}
{{- $peers := list }}
{{- range $all }}
  {{- if has $c.name .calls }}{{ $peers = append $peers (dict "podSelector" (dict "matchLabels" .selector)) }}{{ end }}
{{- end }}
{{- $port := list (dict "protocol" "TCP" "port" $c.port) }}
{{- $rules := list }}
{{- if $c.backend }}
  {{- $rules = list (dict "ports" $port "from" (concat $peers ($.Values.networkPolicy.grpcFrom | default list))) }}
{{- else if and (eq $c.name "gateway") $.Values.networkPolicy.gatewayFrom }}
  {{- $rules = list (dict "ports" $port "from" (concat $peers $.Values.networkPolicy.gatewayFrom)) }}
{{- else if eq $c.name "gateway" }}
  {{- $rules = list (dict "ports" $port) }}
{{- end }}
{{- /* A rule with an empty `from` would admit everyone. */}}
{{- with $.Values.networkPolicy.metricsFrom }}
  {{- $rules = append $rules (dict "ports" (list (dict "protocol" "TCP" "port" $c.metricsPort)) "from" .) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "postrider.metadata" (list $ $c) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $c.selector | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $rules }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
