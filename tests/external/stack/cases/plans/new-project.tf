# The same plan creates the project, so its number is not known.

resource "google_project" "new" {
  name       = "demo-new"
  project_id = "demo-new"
}

resource "google_pubsub_topic" "bin" {
  project = google_project.new.project_id
  name    = "bin"
}

resource "google_pubsub_subscription" "work" {
  project = google_project.new.project_id
  name    = "work"
  topic   = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = google_pubsub_topic.bin.id }
}

resource "google_pubsub_subscription" "hold" {
  project = google_project.new.project_id
  name    = "hold"
  topic   = google_pubsub_topic.bin.id
  expiration_policy { ttl = "" }
}

resource "google_project_iam_member" "agent" {
  project = google_project.new.project_id
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-${google_project.new.number}@gcp-sa-pubsub.iam.gserviceaccount.com"
}
