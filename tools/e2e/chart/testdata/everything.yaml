# Turns on all that the chart can render.
image:
  repository: registry.example/postrider
  tag: "1.2.3"
  pullSecrets: [registry]
secrets:
  secondServiceToken: {key: service-token-2}
  secondOperatorKey: {key: operator-key-2}
  smtpUrl: {name: mail, key: url}
  proxyUrl: {key: proxy-url}
  postgresCa: {name: authorities, key: postgres.pem}
  redisCa: {name: authorities, key: redis.pem}
  receiverCa: {name: authorities, key: receivers.pem}
config: |
  portal: {name: "Finch {{ Payments }}", logo: logo.svg}
configFiles:
  logo.svg: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciLz4=
tls: {secretName: postrider-tls, gateway: true}
settings: {LOG_LEVEL: warn}
matcher:
  imageTag: "1.2.4"
  settings: {MAX_BACKLOG: 1000000, LOG_LEVEL: debug}
audit:
  postgresUrl: {key: audit-postgres-url}
  settings: {MAIL_FROM: "$(Finch) <hooks@finch.example>"}
gateway:
  readinessPath: /readyz
  service: {type: LoadBalancer, port: 443, annotations: {finch.example/internal: "true"}}
relay: {enabled: true}
ingress:
  enabled: true
  host: webhooks.finch.example
  className: edge
  tlsSecretName: edge-tls
  annotations: {finch.example/body-size: 16m}
networkPolicy:
  gatewayFrom: [{podSelector: {matchLabels: {app: edge}}}]
  grpcFrom: [{podSelector: {matchLabels: {app: billing}}}]
  metricsFrom: [{podSelector: {matchLabels: {app: prometheus}}}]
disruptionBudget: {maxUnavailable: 25%}
extraEnv: [{name: GOMEMLIMIT, value: 200MiB}]
podLabels: {team: platform, app.kubernetes.io/component: ignored}
podAnnotations: {finch.example/owner: platform}
serviceAccountName: postrider
priorityClassName: high
nodeSelector: {pool: webhooks}
tolerations: [{key: pool, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}]
