# Only one of two subscriptions asks for a queue, which a dynamic block finds by a computed key.

locals { queues = { mail = ["mail-errors"], bills = [] } }

resource "google_pubsub_topic" "bin" {
  for_each = toset(flatten(values(local.queues)))
  name     = each.key
}

resource "google_pubsub_subscription" "work" {
  for_each = local.queues
  name     = each.key
  topic    = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dynamic "dead_letter_policy" {
    for_each = each.value
    content { dead_letter_topic = google_pubsub_topic.bin[dead_letter_policy.value].id }
  }
}

resource "google_pubsub_subscription" "hold" {
  for_each = google_pubsub_topic.bin
  name     = each.key
  topic    = each.key
  expiration_policy { ttl = "" }
}

resource "google_project_iam_member" "agent" {
  project = "demo-shop"
  role    = "roles/pubsub.editor"
  member  = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
