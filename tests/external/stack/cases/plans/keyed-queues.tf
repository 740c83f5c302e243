# Each key has a queue of its own, and the grants loop over the resources themselves.

locals { keys = toset(["mail", "bills"]) }

resource "google_pubsub_topic" "bin" {
  for_each = local.keys
  name     = "${each.key}-bin"
}

resource "google_pubsub_subscription" "work" {
  for_each = local.keys
  name     = each.key
  topic    = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dead_letter_policy { dead_letter_topic = google_pubsub_topic.bin[each.key].id }
}

resource "google_pubsub_subscription" "hold" {
  for_each = google_pubsub_topic.bin
  name     = "${each.key}-hold"
  topic    = each.value.id
  expiration_policy { ttl = "" }
}

resource "google_pubsub_topic_iam_member" "forward" {
  for_each = google_pubsub_topic.bin
  topic    = each.value.id
  role     = "roles/pubsub.publisher"
  member   = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_subscription_iam_member" "ack" {
  for_each     = toset([for one in google_pubsub_subscription.work : one.name])
  subscription = each.key
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
