# The source and the drain both push to a service whose URL the first plan lacks.

resource "google_pubsub_topic" "bin" { name = "bin" }

resource "google_service_account" "app" { account_id = "shop-app" }

resource "google_cloud_run_v2_service" "app" {
  name     = "app"
  location = "us-east1"
  template {
    containers { image = "app" }
  }
}

resource "google_pubsub_subscription" "work" {
  name  = "work"
  topic = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = google_pubsub_topic.bin.id }
  push_config {
    push_endpoint = "${google_cloud_run_v2_service.app.uri}/jobs"
    attributes    = { x-goog-version = "v1" }
    no_wrapper { write_metadata = true }
    oidc_token {
      service_account_email = google_service_account.app.email
      audience              = google_cloud_run_v2_service.app.uri
    }
  }
}

resource "google_pubsub_subscription" "hold" {
  name  = "hold"
  topic = google_pubsub_topic.bin.id
  expiration_policy { ttl = "" }
  push_config { push_endpoint = google_cloud_run_v2_service.app.uri }
}

resource "google_project_iam_member" "agent" {
  project = "demo-shop"
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
