# docs/kubernetes.md explains these values, and docs/operations.md the settings.

# No image is published: build the repository's Dockerfile, and push it to your own registry.
image:
  repository: postrider
  # The chart's appVersion by default. It may end in a digest, as in 1.0.0@sha256:…
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# The chart makes no Secret, and takes no secret as a value. Each entry is a `key` of the Secret called `name`, or of
# another if the entry has a `name` of its own. It is mounted as a file, in the pods that read it. An empty key turns it off.
secrets:
  name: postrider
  postgresUrl: {key: postgres-url}
  redisUrl: {key: redis-url}
  serviceToken: {key: service-token}
  operatorKey: {key: operator-key}
  encryptionKeys: {key: encryption-keys}
  # Accepted as well, while the first is being changed.
  secondServiceToken: {key: ""}
  secondOperatorKey: {key: ""}
  smtpUrl: {key: ""}
  proxyUrl: {key: ""}
  # PEM certificates to trust. For Postgres, add sslrootcert=/etc/postrider/postgres-ca to the URL.
  postgresCa: {key: ""}
  redisCa: {key: ""}
  receiverCa: {key: ""}
  # For the relay: the database that has your postrider_outbox table, and a publisher key.
  relayPostgresUrl: {key: relay-postgres-url}
  relayKey: {key: relay-key}

# Settings that are no secrets, without POSTRIDER_, such as RETENTION: 720h. A service's own `settings` override these.
settings: {}

# The text of the file of profiles, plans and the portal: --set-file config=profiles.yaml
config: ""
# Files beside it, such as the portal's logo, by name and in base64.
configFiles: {}

tls:
  # A Secret with tls.crt, tls.key and ca.crt. With it, the services call each other over TLS.
  secretName: ""
  # The gateway serves HTTPS with that certificate too.
  gateway: false

# Each service also takes `settings` and `imageTag`, and each backend a `postgresUrl` of its own, such as {key: audit-postgres-url}.
subscriptions:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

matcher:
  replicas: 2
  # Every replica holds all subscriptions in memory.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

dispatcher:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}

audit:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

gateway:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  # /healthz keeps the gateways in service while a backend is down, so that the others' routes work. /readyz takes them out.
  readinessPath: /healthz
  service:
    type: ClusterIP
    port: 8080
    annotations: {}

# Publishes the rows of your postrider_outbox table. One replica works at a time.
relay:
  enabled: false
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecretName: ""
  annotations: {}

# Each list holds peers, as a NetworkPolicy's `from` does.
networkPolicy:
  enabled: true
  # Who may call the gateway; anyone if empty.
  gatewayFrom: []
  # Who may call the gRPC ports, besides the services that need to; nobody if empty.
  grpcFrom: []
  # Who may read the metrics; nobody if empty.
  metricsFrom: []

disruptionBudget:
  enabled: true
  # For each service.
  maxUnavailable: 1

# A pod that is to stop serves for this long first, while callers learn of the others. Keep it above the time for which the
# cluster's DNS caches an answer. It needs Kubernetes 1.30; 0 turns it off.
stopDelaySeconds: 35
# And has this long after SIGTERM: at least the longest timeout of a profile plus 35 seconds.
gracePeriodSeconds: 90

# The rest apply to every pod.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# Variables that are not Postrider's, such as GOMEMLIMIT, as a container's `env` has them.
extraEnv: []
podLabels: {}
podAnnotations: {}
serviceAccountName: ""
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
