# A count switches the queue on, and each reference picks its one instance in another way.

variable "wanted" { default = true }

resource "google_pubsub_topic" "bin" {
  count = var.wanted ? 1 : 0
  name  = "bin"
}

resource "google_pubsub_subscription" "work" {
  name  = "work"
  topic = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = one(google_pubsub_topic.bin[*].id) }
}

resource "google_pubsub_subscription" "hold" {
  count = var.wanted ? 1 : 0
  name  = "hold"
  topic = google_pubsub_topic.bin[count.index].id
  expiration_policy { ttl = "" }
}

resource "google_pubsub_topic_iam_member" "forward" {
  topic  = google_pubsub_topic.bin.0.id
  role   = "roles/pubsub.publisher"
  member = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_subscription_iam_member" "ack" {
  subscription = resource.google_pubsub_subscription.work.id
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
