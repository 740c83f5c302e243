# A service publishes its own failures, and only a label says that their subscription is a drain.

resource "google_pubsub_topic" "bin" { name = "bin" }

resource "google_pubsub_subscription" "hold" {
  name  = "hold"
  topic = google_pubsub_topic.bin.id
  expiration_policy { ttl = "" }
  labels = { pubsub-role = "drain" }
}
