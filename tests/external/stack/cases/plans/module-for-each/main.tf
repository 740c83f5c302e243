# A module makes each subscription, and gets the shared queue and the agent as variables.

resource "google_pubsub_topic" "bin" { name = "bin" }

resource "google_pubsub_subscription" "hold" {
  name  = "hold"
  topic = google_pubsub_topic.bin.id
  expiration_policy { ttl = "" }
}

resource "google_pubsub_topic_iam_member" "forward" {
  topic  = google_pubsub_topic.bin.id
  role   = "roles/pubsub.publisher"
  member = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}

module "consumer" {
  source   = "./consumer"
  for_each = toset(["mail", "bills"])
  name     = each.key
  queue    = google_pubsub_topic.bin.id
  agent    = "service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
