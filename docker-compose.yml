# Postrider on one machine: `docker compose up`, then call http://127.0.0.1:8080.
#
# Every default marked LOCAL ONLY is public, because it is written here. Before this
# holds real data, set each of those variables in the environment or in a .env file.
#
# The other settings of docs/operations.md are set in the same way. A name with no value below is passed on only if it is set.

name: postrider

x-postrider: &postrider
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Long enough for the attempts in flight to finish and be recorded.
  stop_grace_period: 90s # at least the longest timeout of a profile plus 35 seconds

x-healthcheck: &healthcheck
  interval: 2s
  timeout: 4s
  retries: 5
  start_period: 60s

# A setting that names a file names it on this machine. The file is mounted, and the container is given that path.
# A secret that has a default here can come from a file only with deploy/compose-no-defaults.yml.
x-file: &file {type: bind, read_only: true, bind: {create_host_path: false}}
x-files:
  - &tls-cert {<<: *file, source: "${POSTRIDER_TLS_CERT_FILE:-/dev/null}", target: /etc/postrider/tls-cert.pem}
  - &tls-key {<<: *file, source: "${POSTRIDER_TLS_KEY_FILE:-/dev/null}", target: /etc/postrider/tls-key.pem}
  - &peer-ca {<<: *file, source: "${POSTRIDER_PEER_CA_FILE:-/dev/null}", target: /etc/postrider/peer-ca.pem}
  - &redis-ca {<<: *file, source: "${POSTRIDER_REDIS_CA_FILE:-/dev/null}", target: /etc/postrider/redis-ca.pem}
  - &receiver-ca {<<: *file, source: "${POSTRIDER_RECEIVER_CA_FILE:-/dev/null}", target: /etc/postrider/receiver-ca.pem}
  - &config {<<: *file, source: "${POSTRIDER_CONFIG:-/dev/null}", target: /etc/postrider/config.yaml}
  - &postgres-url {<<: *file, source: "${POSTRIDER_POSTGRES_URL_FILE:-/dev/null}", target: /etc/postrider/postgres-url}
  - &redis-url {<<: *file, source: "${POSTRIDER_REDIS_URL_FILE:-/dev/null}", target: /etc/postrider/redis-url}
  - &service-token {<<: *file, source: "${POSTRIDER_SERVICE_TOKEN_FILE:-/dev/null}", target: /etc/postrider/service-token}
  - &second-service-token {<<: *file, source: "${POSTRIDER_SECOND_SERVICE_TOKEN_FILE:-/dev/null}", target: /etc/postrider/second-service-token}
  - &operator-key {<<: *file, source: "${POSTRIDER_OPERATOR_KEY_FILE:-/dev/null}", target: /etc/postrider/operator-key}
  - &second-operator-key {<<: *file, source: "${POSTRIDER_SECOND_OPERATOR_KEY_FILE:-/dev/null}", target: /etc/postrider/second-operator-key}
  - &encryption-keys {<<: *file, source: "${POSTRIDER_ENCRYPTION_KEYS_FILE:-/dev/null}", target: /etc/postrider/encryption-keys}
  - &smtp-url {<<: *file, source: "${POSTRIDER_SMTP_URL_FILE:-/dev/null}", target: /etc/postrider/smtp-url}
  - &proxy-url {<<: *file, source: "${POSTRIDER_PROXY_URL_FILE:-/dev/null}", target: /etc/postrider/proxy-url}

x-all: &all
  POSTRIDER_LOG_LEVEL:
  POSTRIDER_METRICS_LISTEN:
  POSTRIDER_TRACES_URL:
  POSTRIDER_TRACE_RATIO:
  POSTRIDER_TLS_CERT_FILE: ${POSTRIDER_TLS_CERT_FILE:+/etc/postrider/tls-cert.pem}
  POSTRIDER_TLS_KEY_FILE: ${POSTRIDER_TLS_KEY_FILE:+/etc/postrider/tls-key.pem}
  POSTRIDER_PEER_CA_FILE: ${POSTRIDER_PEER_CA_FILE:+/etc/postrider/peer-ca.pem}

x-backend: &backend
  <<: *all
  POSTRIDER_REQUEST_RATE:
  POSTRIDER_REQUEST_BURST:
  POSTRIDER_SECOND_SERVICE_TOKEN:
  POSTRIDER_SECOND_SERVICE_TOKEN_FILE: ${POSTRIDER_SECOND_SERVICE_TOKEN_FILE:+/etc/postrider/second-service-token}
  POSTRIDER_REDIS_CA_FILE: ${POSTRIDER_REDIS_CA_FILE:+/etc/postrider/redis-ca.pem}
  # LOCAL ONLY. The password goes into a URL, so make one with: openssl rand -hex 32
  POSTRIDER_POSTGRES_URL: ${POSTRIDER_POSTGRES_URL:-postgres://postrider:${POSTGRES_PASSWORD:-local-only-postgres-password}@postgres:5432/postrider?sslmode=disable}
  POSTRIDER_POSTGRES_URL_FILE: ${POSTRIDER_POSTGRES_URL_FILE:+/etc/postrider/postgres-url}
  # LOCAL ONLY. Make one with: openssl rand -hex 32
  POSTRIDER_SERVICE_TOKEN: ${POSTRIDER_SERVICE_TOKEN:-local-only-service-token-not-for-real-data}
  POSTRIDER_SERVICE_TOKEN_FILE: ${POSTRIDER_SERVICE_TOKEN_FILE:+/etc/postrider/service-token}
  # LOCAL ONLY. Make a password with: openssl rand -hex 32
  POSTRIDER_REDIS_URL: ${POSTRIDER_REDIS_URL:-redis://default:${REDIS_PASSWORD:-local-only-redis-password}@redis:6379/0}
  POSTRIDER_REDIS_URL_FILE: ${POSTRIDER_REDIS_URL_FILE:+/etc/postrider/redis-url}

x-destinations: &destinations
  # LOCAL ONLY. Make one with: openssl rand -base64 32
  POSTRIDER_ENCRYPTION_KEYS: ${POSTRIDER_ENCRYPTION_KEYS:-bG9jYWwtb25seS1rZXktbm90LWZvci1yZWFsLWRhdGE=}
  POSTRIDER_ENCRYPTION_KEYS_FILE: ${POSTRIDER_ENCRYPTION_KEYS_FILE:+/etc/postrider/encryption-keys}
  # Private ranges that webhooks may go to. Without any, only public HTTPS addresses are accepted.
  POSTRIDER_ALLOW:
  POSTRIDER_CONFIG: ${POSTRIDER_CONFIG:+/etc/postrider/config.yaml}

x-mail: &mail
  # Such as smtp://user:password@host:587. Without it no mail is sent.
  POSTRIDER_SMTP_URL:
  POSTRIDER_SMTP_URL_FILE: ${POSTRIDER_SMTP_URL_FILE:+/etc/postrider/smtp-url}

services:
  gateway:
    <<: *postrider
    command: [gateway]
    environment:
      <<: *all
      POSTRIDER_LISTEN: ":8080"
      POSTRIDER_SUBSCRIPTIONS_ADDR: ${POSTRIDER_SUBSCRIPTIONS_ADDR:-subscriptions:7001}
      POSTRIDER_MATCHER_ADDR: ${POSTRIDER_MATCHER_ADDR:-matcher:7002}
      POSTRIDER_DISPATCHER_ADDR: ${POSTRIDER_DISPATCHER_ADDR:-dispatcher:7003}
      POSTRIDER_AUDIT_ADDR: ${POSTRIDER_AUDIT_ADDR:-audit:7004}
      POSTRIDER_PUBLIC_URL:
      POSTRIDER_CALL_TIMEOUT:
      POSTRIDER_TRANSFER_TIMEOUT:
    volumes: [*tls-cert, *tls-key, *peer-ca]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, gateway, healthcheck]
    depends_on:
      subscriptions: {condition: service_healthy}
      matcher: {condition: service_healthy}
      dispatcher: {condition: service_healthy}
      audit: {condition: service_healthy}

  subscriptions:
    <<: *postrider
    command: [subscriptions-svc]
    environment:
      <<: [*backend, *destinations]
      POSTRIDER_LISTEN: ":7001"
      POSTRIDER_SECOND_OPERATOR_KEY:
      POSTRIDER_SECOND_OPERATOR_KEY_FILE: ${POSTRIDER_SECOND_OPERATOR_KEY_FILE:+/etc/postrider/second-operator-key}
      # LOCAL ONLY. Make one with: openssl rand -hex 32
      POSTRIDER_OPERATOR_KEY: ${POSTRIDER_OPERATOR_KEY:-local-only-operator-key-not-for-real-data}
      POSTRIDER_OPERATOR_KEY_FILE: ${POSTRIDER_OPERATOR_KEY_FILE:+/etc/postrider/operator-key}
    volumes: [*tls-cert, *tls-key, *peer-ca, *redis-ca, *config,
      *postgres-url, *redis-url, *service-token, *second-service-token, *encryption-keys, *operator-key, *second-operator-key]
    ports: ["127.0.0.1:7001:7001"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, subscriptions-svc, healthcheck]
    depends_on:
      postgres: {condition: service_healthy}

  matcher:
    <<: *postrider
    command: [matcher-svc]
    environment:
      <<: [*backend, *mail]
      POSTRIDER_LISTEN: ":7002"
      POSTRIDER_SUBSCRIPTIONS_ADDR: ${POSTRIDER_SUBSCRIPTIONS_ADDR:-subscriptions:7001}
      POSTRIDER_RETENTION:
      POSTRIDER_MAX_BACKLOG:
    volumes: [*tls-cert, *tls-key, *peer-ca, *redis-ca,
      *postgres-url, *redis-url, *service-token, *second-service-token, *smtp-url]
    ports: ["127.0.0.1:7002:7002"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, matcher-svc, healthcheck]
    depends_on:
      postgres: {condition: service_healthy}
      subscriptions: {condition: service_healthy}

  dispatcher:
    <<: *postrider
    command: [dispatcher-svc]
    environment:
      <<: [*backend, *destinations]
      POSTRIDER_LISTEN: ":7003"
      POSTRIDER_SUBSCRIPTIONS_ADDR: ${POSTRIDER_SUBSCRIPTIONS_ADDR:-subscriptions:7001}
      POSTRIDER_MATCHER_ADDR: ${POSTRIDER_MATCHER_ADDR:-matcher:7002}
      POSTRIDER_RETENTION:
      POSTRIDER_PROXY_URL:
      POSTRIDER_PROXY_URL_FILE: ${POSTRIDER_PROXY_URL_FILE:+/etc/postrider/proxy-url}
      POSTRIDER_RECEIVER_CA_FILE: ${POSTRIDER_RECEIVER_CA_FILE:+/etc/postrider/receiver-ca.pem}
    volumes: [*tls-cert, *tls-key, *peer-ca, *redis-ca, *config, *receiver-ca,
      *postgres-url, *redis-url, *service-token, *second-service-token, *encryption-keys, *proxy-url]
    ports: ["127.0.0.1:7003:7003"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, dispatcher-svc, healthcheck]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      subscriptions: {condition: service_healthy}
      matcher: {condition: service_healthy}

  audit:
    <<: *postrider
    command: [audit-svc]
    environment:
      <<: [*backend, *mail]
      POSTRIDER_LISTEN: ":7004"
      POSTRIDER_SUBSCRIPTIONS_ADDR: ${POSTRIDER_SUBSCRIPTIONS_ADDR:-subscriptions:7001}
      POSTRIDER_MATCHER_ADDR: ${POSTRIDER_MATCHER_ADDR:-matcher:7002}
      POSTRIDER_DISPATCHER_ADDR: ${POSTRIDER_DISPATCHER_ADDR:-dispatcher:7003}
      POSTRIDER_MAIL_FROM:
      POSTRIDER_AUDIT_ENTRIES:
      POSTRIDER_AUDIT_RETENTION:
      POSTRIDER_OPERATOR_AUDIT_RETENTION:
    volumes: [*tls-cert, *tls-key, *peer-ca, *redis-ca,
      *postgres-url, *redis-url, *service-token, *second-service-token, *smtp-url]
    ports: ["127.0.0.1:7004:7004"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, audit-svc, healthcheck]
    depends_on:
      postgres: {condition: service_healthy}
      subscriptions: {condition: service_healthy}
      matcher: {condition: service_healthy}
      dispatcher: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    # One replica of each service may open about 120 connections in all.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: postrider
      POSTGRES_DB: postrider
      # LOCAL ONLY. It is read once, when the volume is created.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-only-postgres-password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *healthcheck
      # Over TCP, since the temporary server of the first start answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postrider]

  # Only the schedule lives here. The dispatcher rebuilds it from Postgres if it is lost.
  redis:
    image: redis:7
    restart: unless-stopped
    # LOCAL ONLY.
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:-local-only-redis-password}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-local-only-redis-password}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, redis-cli, -e, ping]

volumes:
  postgres:
  redis:
