topics:
  refunds:
subscriptions:
  refunds-sub: &row
    topic: refunds
    ordered: yes
    retention: 3 Days
    labels: { pii: true }
  large-refunds-sub:
    <<: *row
    filter: >
      attributes.size = "large"
      AND NOT attributes:test
