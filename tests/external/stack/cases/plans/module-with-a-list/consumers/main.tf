variable "all" { type = list(map(string)) }

resource "google_pubsub_subscription" "work" {
  for_each = { for one in var.all : one.name => one }
  name     = each.key
  topic    = "projects/demo-shop/topics/jobs"
  expiration_policy { ttl = "" }
  retry_policy { minimum_backoff = "10s" }
  dynamic "dead_letter_policy" {
    for_each = lookup(each.value, "queue", "") == "" ? [] : [1]
    content { dead_letter_topic = each.value.queue }
  }
}

resource "google_pubsub_topic_iam_member" "forward" {
  for_each = { for one in var.all : one.name => one }
  topic    = lookup(each.value, "queue", "jobs")
  role     = "roles/pubsub.publisher"
  member   = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_subscription_iam_member" "ack" {
  for_each     = { for one in var.all : one.name => one }
  subscription = google_pubsub_subscription.work[each.key].name
  role         = "roles/pubsub.subscriber"
  member       = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com"
}
