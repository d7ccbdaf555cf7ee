# What each process listens on, calls and reads. The templates make every object from this, the network policy included.
subscriptions:
  command: [subscriptions-svc]
  backend: true
  port: 7001
  metricsPort: 9001
  calls: []
  readsConfig: true
  secrets: [postgresUrl, postgresCa, redisUrl, redisCa, serviceToken, secondServiceToken, operatorKey, secondOperatorKey, encryptionKeys]

matcher:
  command: [matcher-svc]
  backend: true
  port: 7002
  metricsPort: 9002
  calls: [subscriptions]
  secrets: [postgresUrl, postgresCa, redisUrl, redisCa, serviceToken, secondServiceToken, smtpUrl]

dispatcher:
  command: [dispatcher-svc]
  backend: true
  port: 7003
  metricsPort: 9003
  calls: [subscriptions, matcher]
  readsConfig: true
  secrets: [postgresUrl, postgresCa, redisUrl, redisCa, serviceToken, secondServiceToken, encryptionKeys, proxyUrl, receiverCa]

audit:
  command: [audit-svc]
  backend: true
  port: 7004
  metricsPort: 9004
  calls: [subscriptions, matcher, dispatcher]
  secrets: [postgresUrl, postgresCa, redisUrl, redisCa, serviceToken, secondServiceToken, smtpUrl]

gateway:
  command: [gateway]
  port: 8080
  metricsPort: 9080
  calls: [subscriptions, matcher, dispatcher, audit]
  secrets: []

relay:
  command: [postrider, relay]
  port: 8081
  metricsPort: 9081
  calls: [gateway]
  secrets: [relayPostgresUrl, postgresCa, relayKey]
