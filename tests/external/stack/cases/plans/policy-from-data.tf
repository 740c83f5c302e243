# The topic's whole policy comes from a data source, and an authoritative binding on the project leaves the agent out.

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

data "google_iam_policy" "bin" {
  binding {
    role    = "roles/pubsub.publisher"
    members = ["serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"]
  }
}

resource "google_pubsub_topic_iam_policy" "forward" {
  topic       = google_pubsub_topic.bin.name
  policy_data = data.google_iam_policy.bin.policy_data
}

resource "google_project_iam_binding" "publishers" {
  project = "demo-shop"
  role    = "roles/pubsub.publisher"
  members = ["user:ana@example.com"]
}

resource "google_pubsub_subscription_iam_member" "ack" {
  subscription = google_pubsub_subscription.work.id
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
