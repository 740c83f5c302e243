resource "google_pubsub_topic" "this" { name = "bin" }

output "id" { value = google_pubsub_topic.this.id }
