{{/* The start of every object's name. It leaves room for "-subscriptions" within 63 characters. */}}
{{- define "postrider.fullname" -}}
{{- contains "postrider" .Release.Name | ternary .Release.Name (print .Release.Name "-postrider") | trunc 49 | trimSuffix "-" -}}
{{- end -}}

{{/* The entries of components.yaml that are to run. Each gains its name, its objects' name, its labels and its values. */}}
{{- define "postrider.components" -}}
{{- $all := .Files.Get "components.yaml" | fromYaml -}}
{{- if not .Values.relay.enabled }}{{ $all = omit $all "relay" }}{{ end -}}
{{- range $name, $c := $all -}}
  {{- $selector := dict "app.kubernetes.io/name" "postrider" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" $name -}}
  {{- $_ := merge $c (dict
    "name" $name
    "fullname" (print (include "postrider.fullname" $) "-" $name)
    "portName" (empty $c.backend | ternary "http" "grpc")
    "selector" $selector
    "values" (get $.Values $name)) -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/* An object's name, namespace and labels. It takes a list of the root and a component. */}}
{{- define "postrider.metadata" -}}
{{- $root := first . }}{{ $c := last . -}}
name: {{ $c.fullname | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- toYaml $c.selector | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_" | quote }}
{{- end -}}
