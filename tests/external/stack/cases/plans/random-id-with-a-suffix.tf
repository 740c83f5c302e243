# The queue's path is the ID of the source's topic with a suffix, and neither topic's name is known yet.

resource "terraform_data" "suffix" {}

resource "google_pubsub_topic" "jobs" { name = "jobs-${terraform_data.suffix.id}" }

resource "google_pubsub_topic" "bin" { name = "jobs-${terraform_data.suffix.id}-dlq" }

resource "google_pubsub_subscription" "work" {
  name  = "work"
  topic = google_pubsub_topic.jobs.name
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = "${google_pubsub_topic.jobs.id}-dlq" }
}

resource "google_project_iam_member" "agent" {
  project = "demo-shop"
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
