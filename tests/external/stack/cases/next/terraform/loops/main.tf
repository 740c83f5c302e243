# Links that a first plan leaves unknown: through both kinds of loop, and a module's output.
provider "google" { project = "demo-loops" }

module "bin" { source = "./topic" }

resource "google_pubsub_topic" "source" {
  for_each = toset(["jobs", "mail"])
  name     = each.key
}

resource "google_pubsub_subscription" "by_key" {
  for_each = toset(["jobs", "mail"])
  name     = "${each.key}-by-key"
  topic    = google_pubsub_topic.source[each.key].id
  dead_letter_policy { dead_letter_topic = module.bin.id }
}

resource "google_pubsub_subscription" "by_value" {
  for_each = google_pubsub_topic.source
  name     = "${each.key}-by-value"
  topic    = each.value.id
}
