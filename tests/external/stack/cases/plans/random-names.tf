# Every name ends in a suffix that the first plan lacks, and the grants go by name.

resource "terraform_data" "suffix" {}

resource "google_pubsub_topic" "bin" { name = "bin-${terraform_data.suffix.id}" }

resource "google_pubsub_subscription" "work" {
  name  = "work-${terraform_data.suffix.id}"
  topic = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = google_pubsub_topic.bin.id }
}

resource "google_pubsub_subscription" "hold" {
  name  = "hold-${terraform_data.suffix.id}"
  topic = google_pubsub_topic.bin.name
  expiration_policy { ttl = "" }
}

resource "google_pubsub_topic_iam_member" "forward" {
  topic  = google_pubsub_topic.bin.name
  role   = "roles/pubsub.publisher"
  member = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_subscription_iam_member" "ack" {
  subscription = google_pubsub_subscription.work.name
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
