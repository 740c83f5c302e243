# A log sink spells out its topic's path, and a binding holds its writer.

resource "google_pubsub_topic" "logs" { name = "logs" }

resource "google_logging_project_sink" "audit" {
  name        = "audit"
  destination = "pubsub.googleapis.com/projects/demo-shop/topics/${google_pubsub_topic.logs.name}"
}

resource "google_pubsub_topic_iam_binding" "writers" {
  topic   = google_pubsub_topic.logs.name
  role    = "roles/pubsub.publisher"
  members = [google_logging_project_sink.audit.writer_identity]
}
