apiVersion: v2
name: postrider
description: Webhook delivery, on your own Postgres and Redis
type: application
version: 0.1.0
appVersion: "0.1.0"
