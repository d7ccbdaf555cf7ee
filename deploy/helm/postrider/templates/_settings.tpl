{{/*
A component's environment, as `env`, and the sources of the files in /etc/postrider that it names, as `files`.
It takes a list of the root and the component.
*/}}
{{- define "postrider.settings" -}}
{{- $root := first . }}{{ $c := last . }}{{ $values := $root.Values -}}
{{- $all := include "postrider.components" $root | fromJson -}}
{{- $env := dict "POSTRIDER_LISTEN" (print ":" $c.port) "POSTRIDER_METRICS_LISTEN" (print ":" $c.metricsPort) -}}
{{- $files := list -}}

{{- range $c.calls -}}
  {{- $callee := get $all . -}}
  {{- if $callee.backend -}}
    {{- $_ := set $env (print "POSTRIDER_" (upper .) "_ADDR") (print $callee.fullname ":" $callee.port) -}}
  {{- else -}}
    {{- $_ := set $env "POSTRIDER_URL" (print ($values.tls.gateway | ternary "https://" "http://") $callee.fullname ":" $values.gateway.service.port) -}}
  {{- end -}}
{{- end -}}

{{- range $c.secrets -}}
  {{- $secret := get $c.values . | default (get $values.secrets .) | default dict -}}
  {{- if $secret.key -}}
    {{- $item := dict "key" $secret.key "path" (kebabcase .) -}}
    {{- $files = append $files (dict "secret" (dict "name" ($secret.name | default $values.secrets.name) "items" (list $item))) -}}
    {{- /* Postgres's certificates are named in its URL. */ -}}
    {{- if ne . "postgresCa" -}}
      {{- $setting := eq . "relayKey" | ternary "KEY" (snakecase . | upper) -}}
      {{- $_ := set $env (print "POSTRIDER_" $setting "_FILE") (print "/etc/postrider/" $item.path) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- if $values.tls.secretName -}}
  {{- $items := list (dict "key" "ca.crt" "path" "ca.crt") -}}
  {{- if ne $c.name "relay" -}}
    {{- $_ := set $env "POSTRIDER_PEER_CA_FILE" "/etc/postrider/ca.crt" -}}
  {{- else if $values.tls.gateway -}}
    {{- $_ := set $env "SSL_CERT_FILE" "/etc/postrider/ca.crt" -}}
  {{- end -}}
  {{- if or $c.backend (and (eq $c.name "gateway") $values.tls.gateway) -}}
    {{- $items = concat $items (list (dict "key" "tls.crt" "path" "tls.crt") (dict "key" "tls.key" "path" "tls.key")) -}}
    {{- $_ := merge $env (dict "POSTRIDER_TLS_CERT_FILE" "/etc/postrider/tls.crt" "POSTRIDER_TLS_KEY_FILE" "/etc/postrider/tls.key") -}}
  {{- end -}}
  {{- $files = append $files (dict "secret" (dict "name" $values.tls.secretName "items" $items)) -}}
{{- else if $values.tls.gateway -}}
  {{- fail "tls.gateway needs tls.secretName" -}}
{{- end -}}

{{- if and $c.readsConfig $values.config -}}
  {{- $files = append $files (dict "configMap" (dict "name" (print (include "postrider.fullname" $root) "-config"))) -}}
  {{- $_ := set $env "POSTRIDER_CONFIG" "/etc/postrider/config.yaml" -}}
{{- end -}}

{{- if and (eq $c.name "gateway") $values.ingress.enabled $values.ingress.tlsSecretName -}}
  {{- $_ := set $env "POSTRIDER_PUBLIC_URL" (print "https://" $values.ingress.host) -}}
{{- end -}}

{{- range $settings := list $values.settings $c.values.settings -}}
  {{- range $name, $value := $settings -}}
    {{- if hasPrefix "POSTRIDER_" $name -}}
      {{- fail (printf "settings: write %s without POSTRIDER_" $name) -}}
    {{- else if regexMatch "(^|_)(KEYS?|TOKEN|(POSTGRES|REDIS|SMTP|PROXY)_URL)$" $name -}}
      {{- fail (printf "settings: %s is a secret; put it in a Secret, and name its key under `secrets`" $name) -}}
    {{- else if regexMatch "(^|_)(LISTEN|ADDR|FILE|CONFIG)$" $name -}}
      {{- fail (printf "settings: the chart sets %s; files come from `secrets`, `tls` and `config`" $name) -}}
    {{- end -}}
    {{- /* Helm would print a million as 1e+06, and Kubernetes would expand $(NAME). */ -}}
    {{- $_ := set $env (print "POSTRIDER_" $name) (kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$") -}}
  {{- end -}}
{{- end -}}

{{- toJson (dict "env" $env "files" $files) -}}
{{- end -}}
