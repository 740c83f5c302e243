# The queue is a path to a topic of another root, and the durations have fractions.

resource "google_pubsub_subscription" "work" {
  name                       = "work"
  topic                      = "projects/demo-shop/topics/jobs"
  message_retention_duration = "1800s"
  expiration_policy { ttl = "200000.5s" }
  retry_policy { minimum_backoff = "2.5s" }
  dead_letter_policy { dead_letter_topic = "projects/demo-shop/topics/bin" }
}

resource "google_pubsub_subscription_iam_member" "ack" {
  subscription = google_pubsub_subscription.work.id
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
