// The ways in which people write each part of one queue. All are planned together, and a test then picks one of each.
// A resource is called `ROLE__VARIANT`, and loses its variant once it is picked, so that the others' references reach it.
const TOPIC = "google_pubsub_topic.bin";
const WORK = "google_pubsub_subscription.work__id";
const NEVER = 'expiration_policy { ttl = "" }';
const RETRY = 'retry_policy { minimum_backoff = "10s" }';

const block = (head: string, ...lines: string[]) => `${head} {\n${lines.join("\n")}\n}`;
const resource = (type: string, name: string, ...lines: string[]) =>
  block(`resource "google_${type}" "${name}"`, ...lines);
const agent = (number: string) => `"serviceAccount:service-${number}@gcp-sa-pubsub.iam.gserviceaccount.com"`;

export const LINKS = {
  id: `dead_letter_policy { dead_letter_topic = ${TOPIC}.id }`,
  path: `dead_letter_policy { dead_letter_topic = "projects/demo-shop/topics/\${${TOPIC}.name}" }`,
  number: 'dead_letter_policy { dead_letter_topic = "projects/${data.google_project.this.number}/topics/bin" }',
  dynamic: block('dynamic "dead_letter_policy"', "for_each = [1]", `content { dead_letter_topic = ${TOPIC}.id }`),
};

/** The sandbox's number for demo-shop is written out, as people do. */
export const AGENTS = { lookedUp: agent("${data.google_project.this.number}"), byHand: agent("193206146675") };
const WRONG_AGENTS = { fromId: agent("${data.google_project.this.project_id}"), another: agent("42") };

const onResource =
  (form: string, field: string, who: (role: string, member: string) => string) =>
  (name: string, role: string, member: string) =>
    role.endsWith("publisher")
      ? resource(`pubsub_topic_iam_${form}`, name, `topic = ${TOPIC}.${field}`, who(role, member))
      : resource(`pubsub_subscription_iam_${form}`, name, `subscription = ${WORK}.${field}`, who(role, member));
const asMember = (role: string, member: string) => `role = "${role}"\nmember = ${member}`;
const onProject = (field: string) => (name: string, role: string, member: string) =>
  resource("project_iam_member", name, `project = data.google_project.this.${field}`, asMember(role, member));

export const GRANTS = {
  id: onResource("member", "id", asMember),
  binding: onResource("binding", "name", (role, member) => `role = "${role}"\nmembers = [${member}]`),
  policy: onResource(
    "policy",
    "name",
    (role, member) => `policy_data = jsonencode({ bindings = [{ role = "${role}", members = [${member}] }] })`,
  ),
  projectId: onProject("project_id"),
  projectNumber: onProject("number"),
};

const drain = (name: string, ...lines: string[]) =>
  resource("pubsub_subscription", name, 'name = "hold"', NEVER, ...lines);
const PUBLISHED = '"google.cloud.pubsub.topic.v1.messagePublished"';
export const READERS = {
  pull: (name: string) => drain(name, `topic = ${TOPIC}.name`),
  export: (name: string) => drain(name, `topic = ${TOPIC}.id`, 'bigquery_config { table = "demo-shop.raw.bin" }'),
  function: (name: string) =>
    resource(
      "cloudfunctions_function",
      name,
      'name = "f"',
      'region = "us-east1"',
      'runtime = "go122"',
      block("event_trigger", 'event_type = "google.pubsub.topic.publish"', `resource = ${TOPIC}.name`),
    ),
  functionV2: (name: string) =>
    resource(
      "cloudfunctions2_function",
      name,
      'name = "f"',
      'location = "us-east1"',
      block("event_trigger", `event_type = ${PUBLISHED}`, `pubsub_topic = ${TOPIC}.id`),
    ),
  eventarc: (name: string) =>
    resource(
      "eventarc_trigger",
      name,
      'name = "t"',
      'location = "us-east1"',
      block("matching_criteria", 'attribute = "type"', `value = ${PUBLISHED}`),
      'destination { workflow = "w" }',
      block("transport", `pubsub { topic = ${TOPIC}.id }`),
    ),
};

export const ALERTS = {
  threshold: block(
    "condition_threshold",
    `filter = ${JSON.stringify('metric.type="pubsub.googleapis.com/subscription/dead_letter_message_count" resource.type="pubsub_subscription"')}`,
    'comparison = "COMPARISON_GT"',
    'duration = "0s"',
  ),
  promql: block(
    "condition_prometheus_query_language",
    `query = "increase(pubsub_googleapis_com:topic_message_sizes_count{topic_id='bin'}[5m]) > 0"`,
  ),
  mql: block(
    "condition_monitoring_query_language",
    `query = "fetch pubsub_topic | metric 'pubsub.googleapis.com/topic/send_request_count' | filter resource.topic_id == 'bin' | condition val() > 0"`,
    'duration = "0s"',
  ),
};

export const PUBLISHERS = {
  sink: resource(
    "logging_project_sink",
    "feed__sink",
    'name = "s"',
    'destination = "pubsub.googleapis.com/${google_pubsub_topic.jobs.id}"',
  ),
  job: resource(
    "cloud_scheduler_job",
    "feed__job",
    'name = "j"',
    'region = "us-east1"',
    block("pubsub_target", "topic_name = google_pubsub_topic.jobs.id", 'data = "eA=="'),
  ),
};

const work = (variant: string, ...lines: string[]) =>
  resource("pubsub_subscription", `work__${variant}`, 'name = "work"', "topic = google_pubsub_topic.jobs.id", ...lines);

export const EVERY_VARIANT = [
  'data "google_project" "this" {}',
  resource("pubsub_topic", "jobs", 'name = "jobs"'),
  resource("pubsub_topic", "bin", 'name = "bin"'),
  ...Object.entries(LINKS).flatMap(([name, link]) => [
    work(name, NEVER, RETRY, link),
    work(`${name}_hasty`, NEVER, link),
    work(`${name}_expiring`, RETRY, link),
  ]),
  work("unguarded", NEVER, RETRY),
  work("short", NEVER, RETRY, `dead_letter_policy { dead_letter_topic = ${TOPIC}.name }`),
  ...Object.entries({ ...AGENTS, ...WRONG_AGENTS }).flatMap(([who, member]) =>
    Object.entries(GRANTS).flatMap(([how, grant]) => [
      grant(`forward__${how}_${who}`, "roles/pubsub.publisher", member),
      grant(`ack__${how}_${who}`, "roles/pubsub.subscriber", member),
    ]),
  ),
  ...Object.entries(READERS).map(([name, reader]) => reader(`reader__${name}`)),
  drain("reader__filtered", `topic = ${TOPIC}.id`, 'filter = "attributes:a"'),
  ...Object.entries(ALERTS).map(([name, condition]) =>
    resource(
      "monitoring_alert_policy",
      `alert__${name}`,
      'display_name = "bin"',
      'combiner = "OR"',
      'notification_channels = ["projects/demo-shop/notificationChannels/1"]',
      block("conditions", 'display_name = "bin"', condition),
    ),
  ),
  ...Object.values(PUBLISHERS),
  resource(
    "pubsub_topic_iam_member",
    "writer__sink",
    "topic = google_pubsub_topic.jobs.id",
    asMember("roles/pubsub.publisher", "google_logging_project_sink.feed__sink.writer_identity"),
  ),
].join("\n");
