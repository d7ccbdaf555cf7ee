# Takes away the public secrets of docker-compose.yml, so that each comes from your environment or from a file:
#
#   docker compose -f docker-compose.yml -f deploy/compose-no-defaults.yml up

x-backend: &backend
  POSTRIDER_POSTGRES_URL:
  POSTRIDER_REDIS_URL:
  POSTRIDER_SERVICE_TOKEN:

services:
  subscriptions:
    environment:
      <<: *backend
      POSTRIDER_ENCRYPTION_KEYS:
      POSTRIDER_OPERATOR_KEY:
  matcher:
    environment: *backend
  dispatcher:
    environment:
      <<: *backend
      POSTRIDER_ENCRYPTION_KEYS:
  audit:
    environment: *backend
