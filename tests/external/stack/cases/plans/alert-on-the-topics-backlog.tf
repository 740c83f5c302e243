# The alert reads what is unacked on the dead-letter topic, and names no subscription.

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

resource "google_project_iam_member" "agent" {
  project = "demo-shop"
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_monitoring_alert_policy" "watch" {
  display_name          = "watch"
  combiner              = "OR"
  notification_channels = ["projects/demo-shop/notificationChannels/1"]
  conditions {
    display_name = "watch"
    condition_threshold {
      filter     = "metric.type=\"pubsub.googleapis.com/topic/num_unacked_messages_by_region\" resource.type=\"pubsub_topic\" resource.labels.topic_id=\"bin\""
      comparison = "COMPARISON_GT"
      duration   = "60s"
    }
  }
}
