# The subscriber role is on the dead-letter topic and on the drain, and not on the source.

resource "google_pubsub_topic" "bin" { name = "bin" }

resource "google_pubsub_subscription" "work" {
  name  = "work"
  topic = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = google_pubsub_topic.bin.id }
}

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

resource "google_pubsub_subscription_iam_member" "ack" {
  subscription = google_pubsub_subscription.hold.id
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_topic_iam_binding" "attach" {
  topic   = google_pubsub_topic.bin.id
  role    = "roles/pubsub.subscriber"
  members = ["serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"]
}
