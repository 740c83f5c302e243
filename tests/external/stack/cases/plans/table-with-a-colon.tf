# An export has a queue, and names its table as PROJECT:DATASET.TABLE.

resource "google_pubsub_topic" "bin" { name = "bin" }

resource "google_pubsub_subscription" "work" {
  name  = "work"
  topic = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = google_pubsub_topic.bin.id }
  bigquery_config { table = "demo-shop:raw.jobs" }
}

resource "google_pubsub_subscription" "hold" {
  name  = "hold"
  topic = google_pubsub_topic.bin.id
  expiration_policy { ttl = "" }
}

resource "google_project_iam_member" "agent" {
  project = "demo-shop"
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
