# One binding holds the agent and an account whose address the first plan lacks, which hides both.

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

resource "terraform_data" "suffix" {}

resource "google_service_account" "app" { account_id = "app-${substr(terraform_data.suffix.id, 0, 8)}" }

resource "google_pubsub_topic_iam_member" "forward" {
  topic  = google_pubsub_topic.bin.id
  role   = "roles/pubsub.publisher"
  member = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_subscription_iam_binding" "ack" {
  subscription = google_pubsub_subscription.work.name
  role         = "roles/pubsub.subscriber"
  members      = [google_service_account.app.member, "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"]
}
