# A Dataflow job reads one subscription, and publishes its own failures.

resource "google_pubsub_topic" "bin" { name = "bin" }

resource "google_pubsub_subscription" "feed" {
  name  = "feed"
  topic = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
}

resource "google_pubsub_subscription" "hold" {
  name  = "hold"
  topic = google_pubsub_topic.bin.id
  expiration_policy { ttl = "" }
}

resource "google_dataflow_job" "ship" {
  name              = "ship"
  template_gcs_path = "gs://demo-templates/ship"
  temp_gcs_location = "gs://demo-temp/ship"
  parameters = {
    inputSubscription     = "projects/demo-shop/subscriptions/feed"
    outputDeadletterTopic = "projects/demo-shop/topics/bin"
  }
}
