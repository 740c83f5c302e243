# yaml-language-server: $schema=./schemas/stack.json
name: reliable-pubsub
description: Pub/Sub topics and subscriptions, each with its whole dead-letter path
runtime: nodejs
main: index.ts
config:
  table:
    value:
      # Who may read and replay dead letters.
      operators: ["group:on-call@example.com"]

      topics:
        # A bare name is a service account in the stack's project.
        orders: { publishers: [checkout] }

      # Each row also gets its retries, dead-letter topic, drain, grants and alerts.
      subscriptions:
        orders-processor:
          topic: orders
          subscribers: [order-worker]
