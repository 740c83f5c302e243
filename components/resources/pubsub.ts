// The resources that hold messages, with the options that keep them from being lost.
import * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import type { AnySettings, Json } from "../../model/fields";
import { schemaPath, subscriptionPath, topicPath } from "../../model/paths";
import { replayAddress, withReplayClause } from "../../model/replay-filter";
import {
  identityOf,
  type ManagedResource,
  type ResolvedSubscription,
  type ResolvedTopic,
  type Storage,
} from "../../model/resolved";
import { SUBSCRIPTION, TOPIC, type Labels } from "../../model/settings";
import { isUnknown } from "../../model/unknown";
import { bucketLabel, schemaFields, subscriptionFields } from "../../table/expand/pubsub";
import type { Shared } from "../inputs";
import { secretFrom } from "../inputs/config";

/** What `reveal` gives: Outputs at the leaves, and plain sections around them. */
type Sections<T> = {
  -readonly [K in keyof T]: Exclude<T[K], Promise<object | undefined> | pulumi.OutputInstance<object | undefined>>;
};

export function declareSchema(
  parent: pulumi.Resource,
  resolved: ResolvedTopic,
  { agent, schemas }: Shared,
): pubsub.Schema | undefined {
  const { project, schema } = resolved;
  if (!schema) return undefined;
  if (schemas.has(schema.name)) return schemas.get(schema.name);
  const declared = new pubsub.Schema(schema.name, schemaFields(project, schema), {
    parent,
    dependsOn: agent.ready,
    deleteBeforeReplace: true,
    ...(schema.adopt && { import: schemaPath(project, schema.name), ignoreChanges: ["definition"] }),
  });
  schemas.set(schema.name, declared);
  return declared;
}

export function declareTopic(
  parent: pulumi.Resource,
  resolved: ManagedResource & Storage,
  fields: Json,
  { agent, outputs }: Shared,
  schema?: pubsub.Schema,
): pubsub.Topic {
  const { project, name, kmsKey } = resolved;
  const inputs = outputs.reveal<Sections<pubsub.TopicArgs>>(fields);
  if (schema) inputs.schemaSettings = { ...inputs.schemaSettings, schema: schema.id };
  const topic = new pubsub.Topic(name, inputs, {
    ...guarded(resolved, topicPath(project, name), [...changeable(TOPIC), "ingestionDataSourceSettings"]),
    parent,
    dependsOn: kmsKey ? [agent.grantKey(kmsKey)] : agent.ready,
  });
  return withAllArguments(topic, resolved);
}

export function declareDrain(
  parent: pulumi.Resource,
  drain: ManagedResource,
  fields: Json,
  { outputs, quarantineBucket }: Shared,
  topic: pubsub.Topic,
): pubsub.Subscription {
  const labels = pulumi
    .all([outputs.reveal<Labels>(drain.labels), quarantineBucket])
    .apply(([own, bucket]) => ({ ...own, ...bucketLabel(bucket) }));
  const options = guarded(drain, subscriptionPath(drain.project, drain.name), changeable(SUBSCRIPTION));
  return new pubsub.Subscription(drain.name, { ...fields, labels, topic: topic.id }, { ...options, parent });
}

/** `links` are the IDs of the topics that this program declares, which make the subscription follow them. */
export function declareSubscription(
  parent: pulumi.Resource,
  resolved: ResolvedSubscription,
  { outputs }: Shared,
  links: { readonly topic?: pulumi.Input<string>; readonly queue?: pulumi.Input<string> },
  dependsOn: pulumi.Input<pulumi.Resource[]>,
): pubsub.Subscription {
  const { name, push, rowFilter } = resolved;
  const path = subscriptionPath(resolved.project, name);
  const inputs = outputs.reveal<Sections<pubsub.SubscriptionArgs>>(subscriptionFields(resolved));
  if (links.topic) inputs.topic = links.topic;
  if (links.queue) inputs.deadLetterPolicy = { ...inputs.deadLetterPolicy, deadLetterTopic: links.queue };
  if (push?.secretFrom) inputs.pushConfig = { ...inputs.pushConfig, pushEndpoint: secretFrom(push.secretFrom) };
  if (resolved.isolateReplays && isUnknown(resolved.topic))
    inputs.filter = pulumi
      .output(inputs.topic)
      // Offline, a look-up gives a mark, and the rehearsal goes by the plan's filter.
      .apply((topic) =>
        isUnknown(topic) ? resolved.filter! : withReplayClause(replayAddress(topic, identityOf(resolved)), rowFilter),
      );

  // An ignored setting is copied from Google into the state in clear, so a URL that may be secret has to match instead.
  const mayBeSecret = push?.secretFrom ?? isUnknown(push?.endpoint);
  const inParts: Record<string, string[] | false | undefined> = {
    pushConfig: Boolean(mayBeSecret) && ["attributes", "oidcToken", "noWrapper"],
    // The whole would bring along its `state`, which the provider refuses as an argument.
    cloudStorageConfig:
      resolved.cloudStorage && Object.values(SUBSCRIPTION.cloudStorage.keys).map(({ field }) => field),
  };
  const ignored = changeable(SUBSCRIPTION).flatMap((key) =>
    (inParts[key] || [""]).map((part) => (part ? `${key}.${part}` : key)),
  );
  if (resolved.adopt && mayBeSecret)
    inputs.pushConfig = {
      ...inputs.pushConfig,
      pushEndpoint: asDeployed(parent, resolved, inputs.pushConfig!.pushEndpoint),
    };
  const subscription = new pubsub.Subscription(name, inputs, {
    ...guarded(resolved, path, ignored),
    parent,
    dependsOn,
    additionalSecretOutputs: push?.secretFrom ? ["pushConfig"] : undefined,
  });
  return withAllArguments(subscription, resolved);
}

/** A current engine imports and then updates, so a URL that differs would take the messages elsewhere. */
function asDeployed(
  parent: pulumi.Resource,
  { project, name }: ManagedResource,
  url: pulumi.Input<string>,
): pulumi.Output<string> {
  const live = pubsub.getSubscriptionOutput({ project, name }, { parent });
  return pulumi.all([url, live.pushConfigs]).apply(([wanted, configs]) => {
    // Offline, the look-up has no answer.
    if (!configs || configs[0]?.pushEndpoint === wanted) return wanted;
    throw new pulumi.RunError(
      `${name}: its push URL is not the one that it has today; adopt it as it is, and change it afterwards`,
    );
  });
}

/** The provider's classes drop an argument that they do not have, without a word. */
function withAllArguments<T extends pulumi.Resource>(resource: T, { name, extra = {} }: ManagedResource): T {
  const dropped = Object.keys(extra).find((argument) => !(argument in resource));
  if (dropped) throw new pulumi.RunError(`${name}.extra.${dropped}: this version of @pulumi/gcp has no such argument`);
  return resource;
}

/** What can change in place. Adoption ignores it, so that the import matches and changes nothing. */
function changeable(settings: AnySettings): string[] {
  const fields = Object.values(settings).flatMap(({ field, replaces }) => (replaces ? [] : field.split(".")[0]!));
  return [...new Set(fields), "tags", "effectiveLabels", "pulumiLabels"];
}

/** Names are fixed, so a replacement has to delete first. */
function guarded(
  { protect, adopt }: ManagedResource,
  path: string,
  ignoreChanges: string[],
): pulumi.CustomResourceOptions {
  return { protect, deleteBeforeReplace: true, ...(adopt && { import: path, ignoreChanges }) };
}
