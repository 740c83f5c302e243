# The queue is in a central project, and the grant goes to that project's agent, which forwards nothing.

data "google_project" "shop" {}

data "google_project" "ops" { project_id = "demo-ops" }

resource "google_pubsub_topic" "bin" {
  project = "demo-ops"
  name    = "bin"
}

resource "google_pubsub_subscription" "work" {
  name  = "work"
  topic = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = google_pubsub_topic.bin.id }
}

resource "google_pubsub_subscription" "hold" {
  project = "demo-ops"
  name    = "hold"
  topic   = google_pubsub_topic.bin.name
  expiration_policy { ttl = "" }
}

resource "google_pubsub_topic_iam_member" "forward" {
  topic  = google_pubsub_topic.bin.id
  role   = "roles/pubsub.publisher"
  member = "serviceAccount:service-${data.google_project.ops.number}@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_subscription_iam_member" "ack" {
  subscription = google_pubsub_subscription.work.id
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:service-${data.google_project.shop.number}@gcp-sa-pubsub.iam.gserviceaccount.com"
}
