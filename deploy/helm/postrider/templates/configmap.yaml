{{- if .Values.config }}
{{- if contains "\x00" .Values.config }}{{ fail "config is not UTF-8; save the file as UTF-8" }}{{ end }}
{{- $selector := dict "app.kubernetes.io/name" "postrider" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "postrider.metadata" (list . (dict "fullname" (print (include "postrider.fullname" .) "-config") "selector" $selector)) | nindent 2 }}
data:
  config.yaml: {{ quote .Values.config }}
{{- with .Values.configFiles }}
binaryData:
  {{- range $name, $content := . }}
  {{ quote $name }}: {{ nospace $content | quote }}
  {{- end }}
{{- end }}
{{- end }}
