# The project is looked up only once the API is on, so the first plan lacks the agent's address.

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

resource "google_project_service" "pubsub" { service = "pubsub.googleapis.com" }

data "google_project" "this" {
  project_id = "demo-shop"
  depends_on = [google_project_service.pubsub]
}

resource "google_project_iam_member" "agent" {
  project = data.google_project.this.project_id
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-${data.google_project.this.number}@gcp-sa-pubsub.iam.gserviceaccount.com"
}
