# The source forwards its dead letters to the topic that it reads.

resource "google_pubsub_topic" "jobs" { name = "jobs" }

resource "google_pubsub_subscription" "work" {
  name  = "work"
  topic = google_pubsub_topic.jobs.name
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = google_pubsub_topic.jobs.id }
}

resource "google_project_iam_member" "agent" {
  project = "demo-shop"
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
