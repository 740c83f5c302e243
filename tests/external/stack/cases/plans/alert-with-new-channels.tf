# The alert lists its drains with one_of, and its channels come from a loop.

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

resource "google_monitoring_notification_channel" "team" {
  for_each = toset(["ana", "bo"])
  type     = "email"
  labels   = { email_address = "${each.key}@example.com" }
}

resource "google_monitoring_alert_policy" "watch" {
  display_name          = "watch"
  combiner              = "OR"
  notification_channels = [for one in google_monitoring_notification_channel.team : one.id]
  conditions {
    display_name = "watch"
    condition_threshold {
      filter     = "metric.type=\"pubsub.googleapis.com/subscription/num_undelivered_messages\" resource.type=\"pubsub_subscription\" resource.label.subscription_id=one_of(\"other\",\"hold\")"
      comparison = "COMPARISON_GT"
      duration   = "60s"
    }
  }
}
