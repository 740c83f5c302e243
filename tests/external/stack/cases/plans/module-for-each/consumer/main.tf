variable "name" {}
variable "queue" {}
variable "agent" {}

resource "google_pubsub_subscription" "work" {
  name  = var.name
  topic = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = var.queue }
}

resource "google_pubsub_subscription_iam_member" "ack" {
  subscription = google_pubsub_subscription.work.id
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:${var.agent}"
}
