import { ApiError, demand } from "../errors";
import { accountResource, serviceAgent } from "../iam/policies";
import { type Json, page, type PageRequest, projectOf } from "../resources";
import { bucketResource } from "../storage/buckets";
import type { Broker } from "./broker";
import { checkIngestion, withIngestionState } from "./ingestion";
import { checkName, checkTopic, completeSubscription } from "./limits";
import { type Mask, updated } from "./masks";
import type { GivenSubscription, google, SubscriptionConfig, Topic } from "./protos";
import type { Handlers } from "./rpc";
import { checkTransforms } from "./transforms";

type InProject = PageRequest & { project: string };

export function topicHandlers(broker: Broker): Handlers {
  const { topics, iam } = broker;

  function admit(topic: Topic, before?: Topic): Topic {
    checkTopic(topic);
    checkTransforms(topic.messageTransforms);
    checkIngestion(topic);
    const settings = topic.schemaSettings;
    if (settings && settings !== before?.schemaSettings) {
      const revisions = broker.schemas.find(settings.schema ?? "");
      revisions.allowedBy(settings);
      iam.authorize("pubsub.schemas.attach", revisions.name);
    }
    broker.demandKeyAccess(topic);
    return topic;
  }

  const view = (topic: Topic): Topic => ({ ...withIngestionState(topic, iam), tags: null });

  return {
    CreateTopic(topic: Topic) {
      checkName("topics", topic.name);
      iam.authorize("pubsub.topics.create", `projects/${projectOf(topic.name)}`);
      broker.addTopic(admit(topic));
      return view(topic);
    },
    GetTopic: ({ topic }: { topic: string }) => view(broker.topic(topic, "get").config),
    UpdateTopic(request: Mask & { topic?: Topic }) {
      const stored = broker.topic(request.topic?.name, "update");
      broker.configureTopic(stored, admit(updated("Topic", stored.config, request.topic, request), stored.config));
      return view(stored.config);
    },
    DeleteTopic: ({ topic }: { topic: string }) => broker.removeTopic(broker.topic(topic, "delete")),
    ListTopics(request: InProject) {
      iam.authorize("pubsub.topics.list", request.project);
      const configs = topics.under(request.project).map(([name, { config }]) => [name, view(config)] as const);
      return page("topics", configs, request);
    },
    ListTopicSubscriptions(request: PageRequest & { topic: string }) {
      const attached = [...broker.topic(request.topic, "get").subscriptions].filter(({ config }) => !config.detached);
      const names = attached.map(({ name }) => [name, name] as const);
      return page("subscriptions", names, request);
    },
    DetachSubscription(request: { subscription: string }) {
      const subscription = broker.subscription(request.subscription);
      iam.authorize("pubsub.topics.detachSubscription", subscription.topic.config.name);
      subscription.configure({ ...subscription.config, detached: true });
    },
  };
}

/** The service account as which a subscription pushes or writes, if it names one. */
function accountOf(config: SubscriptionConfig | undefined): string | null | undefined {
  const { pushConfig, bigqueryConfig, cloudStorageConfig, bigtableConfig } = config ?? {};
  return (bigqueryConfig ?? cloudStorageConfig ?? bigtableConfig ?? pushConfig?.oidcToken)?.serviceAccountEmail;
}

export function subscriptionHandlers(broker: Broker): Handlers {
  const { iam } = broker;

  /** Google checks an export's grants up front, though not those that dead-lettering needs. */
  function demandExportAccess(config: SubscriptionConfig): void {
    const { bigqueryConfig: table, cloudStorageConfig: bucket, bigtableConfig: bigtable } = config;
    const writer = (table ?? bucket ?? bigtable)?.serviceAccountEmail || serviceAgent(projectOf(config.name));
    const need = (resource: string, ...permissions: string[]): void => {
      const missing = permissions.filter((permission) => !iam.allows(`serviceAccount:${writer}`, permission, resource));
      if (missing.length === 0) return;
      throw new ApiError(
        "PERMISSION_DENIED",
        `The service account ${writer} lacks ${missing.join(", ")} on ${resource}.`,
      );
    };
    if (bucket) need(bucketResource(bucket.bucket), "storage.buckets.get", "storage.objects.create");
    if (bigtable?.table) need(bigtable.table, "bigtable.tables.mutateRows");
    if (table?.table) {
      const [, project, dataset, id] = /^(.+)[.:]([^.:]+)\.([^.:]+)$/.exec(table.table) ?? [];
      demand(id, `Invalid BigQuery table ${table.table}: use PROJECT.DATASET.TABLE.`);
      need(`projects/${project}/datasets/${dataset}/tables/${id}`, "bigquery.tables.get", "bigquery.tables.updateData");
    }
  }

  function admit(given: GivenSubscription, before?: SubscriptionConfig): SubscriptionConfig {
    const config = completeSubscription(given);
    const deadLetterTopic = config.deadLetterPolicy?.deadLetterTopic;
    if (deadLetterTopic && deadLetterTopic !== before?.deadLetterPolicy?.deadLetterTopic)
      broker.topics.find(deadLetterTopic);
    checkTransforms(config.messageTransforms);
    const account = accountOf(config);
    if (account && account !== accountOf(before)) iam.authorize("iam.serviceAccounts.actAs", accountResource(account));
    demandExportAccess(config);
    return config;
  }

  function view(config: SubscriptionConfig): SubscriptionConfig {
    return {
      ...config,
      tags: null,
      topicMessageRetentionDuration: broker.topics.get(config.topic)?.config.messageRetentionDuration,
    };
  }

  function update(request: Mask & { subscription?: Partial<GivenSubscription> }): SubscriptionConfig {
    const stored = broker.subscription(request.subscription?.name, "update");
    stored.configure(admit(updated("Subscription", stored.config, request.subscription, request), stored.config));
    return view(stored.config);
  }

  return {
    CreateSubscription(request: GivenSubscription) {
      const given = { ...request, name: request.name || broker.freeName(request.topic ?? "", "subscriptions") };
      checkName("subscriptions", given.name);
      iam.authorize("pubsub.subscriptions.create", `projects/${projectOf(given.name)}`);
      const topic = broker.topic(given.topic, "attachSubscription");
      const config = admit(given);
      broker.addSubscription(topic, config);
      return view(config);
    },
    GetSubscription: ({ subscription }: { subscription: string }) =>
      view(broker.subscription(subscription, "get").config),
    UpdateSubscription: update,
    ModifyPushConfig({ subscription: name, pushConfig }: google.pubsub.v1.IModifyPushConfigRequest) {
      update({ subscription: { name: name ?? undefined, pushConfig }, updateMask: { paths: ["pushConfig"] } });
    },
    DeleteSubscription: ({ subscription }: { subscription: string }) =>
      broker.removeSubscription(broker.subscription(subscription, "delete")),
    ListSubscriptions(request: InProject) {
      iam.authorize("pubsub.subscriptions.list", request.project);
      broker.advance();
      const configs = broker.subscriptions
        .under(request.project)
        .map(([name, { config }]) => [name, view(config)] as const);
      return page("subscriptions", configs, request);
    },
  };
}

export function policyHandlers(broker: Broker): Handlers {
  const { iam } = broker;

  /** Checks that the resource exists, and that the caller may do `verb` to it. */
  function find(resource = "", verb?: string): string {
    const kind = resource.split("/")[2];
    if (kind === "subscriptions") broker.subscription(resource);
    else if (kind === "snapshots") broker.snapshot(resource);
    else (kind === "schemas" ? broker.schemas : broker.topics).find(resource);
    if (verb) iam.authorize(`pubsub.${kind}.${verb}`, resource);
    return resource;
  }

  return {
    GetIamPolicy: ({ resource }: { resource: string }) => iam.read(find(resource, "getIamPolicy")),
    SetIamPolicy: ({ resource, policy }: { resource: string; policy?: Json & { etag?: Buffer } }) =>
      iam.write(find(resource, "setIamPolicy"), policy && { ...policy, etag: policy.etag?.toString("base64") }),
    TestIamPermissions({ resource, permissions = [] }: { resource: string; permissions?: string[] }) {
      find(resource);
      return { permissions: permissions.filter((permission) => iam.callerMay(permission, resource)) };
    },
  };
}
