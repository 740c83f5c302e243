# A module passes a zero or an empty value for each setting that its caller left out.

resource "google_pubsub_topic" "bin" { name = "bin" }

resource "google_pubsub_subscription" "work" {
  name                 = "work"
  topic                = "projects/demo-shop/topics/jobs"
  ack_deadline_seconds = 0
  filter               = ""
  labels               = {}
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = null }
  dead_letter_policy {
    dead_letter_topic     = google_pubsub_topic.bin.id
    max_delivery_attempts = 0
  }
}

resource "google_pubsub_subscription" "hold" {
  name  = "hold"
  topic = google_pubsub_topic.bin.id
  expiration_policy { ttl = "" }
  filter = ""
}

resource "google_project_iam_member" "agent" {
  project = "demo-shop"
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
