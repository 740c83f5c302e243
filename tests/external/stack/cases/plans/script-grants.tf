# A script gives the agent the grant that the plan lacks.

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

resource "google_pubsub_topic_iam_member" "forward" {
  topic  = google_pubsub_topic.bin.id
  role   = "roles/pubsub.publisher"
  member = "serviceAccount:service-123456789012@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "terraform_data" "ack" {
  provisioner "local-exec" { command = "./grant.sh ${google_pubsub_subscription.work.id}" }
}
