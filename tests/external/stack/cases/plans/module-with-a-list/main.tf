# A module takes its subscriptions as a list of maps, and writes the policy in a dynamic block.

resource "google_pubsub_topic" "bin" { name = "jobs-dlq" }

resource "google_pubsub_subscription" "hold" {
  name  = "hold"
  topic = google_pubsub_topic.bin.id
  expiration_policy { ttl = "" }
}

module "consumers" {
  source = "./consumers"
  all    = [{ name = "work", queue = google_pubsub_topic.bin.id }]
}
