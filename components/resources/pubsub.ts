// The resources that hold messages, with the options that keep them from being lost.
import * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import type { AnySettings, Json, Labels } from "../../model/fields";
import { schemaPath, subscriptionPath, topicPath } from "../../model/paths";
import { replayAddress, withReplayClause } from "../../model/replay-filter";
import { identityOf, type ManagedResource, type ResolvedSubscription, type ResolvedTopic } from "../../model/resolved";
import { SUBSCRIPTION, TOPIC } from "../../model/settings";
import { isUnknown } from "../../model/unknown";
import { bucketLabel, schemaFields, subscriptionFields } from "../../table/expand/pubsub";
import { secretFrom } from "../inputs/config";
import { Grants } from "./grants";
import type { DeclaredSchema, Shared } from "./shared";

/** Arguments as `reveal` gives them: plain sections, with Outputs only at the leaves. */
type Sections<T> = {
  -readonly [K in keyof T]: Exclude<T[K], Promise<object | undefined> | pulumi.OutputInstance<object | undefined>>;
};

export function declareSchema(
  parent: pulumi.Resource,
  row: ResolvedTopic,
  { access, schemas }: Shared,
): DeclaredSchema | undefined {
  const { project, schema } = row;
  if (!schema) return undefined;
  if (schemas.has(schema.name)) return schemas.get(schema.name);
  const resource = new pubsub.Schema(schema.name, schemaFields(project, schema), {
    parent,
    dependsOn: access.ready,
    deleteBeforeReplace: true,
    ...(schema.adopt && { import: schemaPath(project, schema.name), ignoreChanges: ["definition"] }),
  });
  const declared = { resource, grants: Grants.onSchema(parent, project, schema.name, resource) };
  schemas.set(schema.name, declared);
  return declared;
}

export function declareTopic(
  parent: pulumi.Resource,
  row: ManagedResource,
  fields: Json,
  keyGrants: readonly pulumi.Resource[],
  { access, outputs }: Shared,
  schema?: pubsub.Schema,
): pubsub.Topic {
  const { project, name } = row;
  const inputs = outputs.reveal<Sections<pubsub.TopicArgs>>(fields);
  if (schema) inputs.schemaSettings = { ...inputs.schemaSettings, schema: schema.id };
  const topic = new pubsub.Topic(name, inputs, {
    ...guarded(row, topicPath(project, name), [...changeable(TOPIC), "ingestionDataSourceSettings"]),
    parent,
    dependsOn: [...access.ready, ...keyGrants],
  });
  return withAllArguments(topic, row);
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
  row: ResolvedSubscription,
  { outputs }: Shared,
  links: { readonly topic?: pulumi.Input<string>; readonly queue?: pulumi.Input<string> },
  dependsOn: pulumi.Input<pulumi.Resource[]>,
): pubsub.Subscription {
  const { project, name, push } = row;
  const inputs = outputs.reveal<Sections<pubsub.SubscriptionArgs>>(subscriptionFields(row));
  if (links.topic) inputs.topic = links.topic;
  if (links.queue) inputs.deadLetterPolicy = { ...inputs.deadLetterPolicy, deadLetterTopic: links.queue };
  if (row.isolateReplays && isUnknown(row.topic)) inputs.filter = filterOnceKnown(inputs.topic, row);

  const mayHaveSecretUrl = Boolean(push?.secretFrom) || isUnknown(push?.endpoint);
  if (inputs.pushConfig && mayHaveSecretUrl) {
    const url = push?.secretFrom ? secretFrom(push.secretFrom) : inputs.pushConfig.pushEndpoint;
    inputs.pushConfig = { ...inputs.pushConfig, pushEndpoint: row.adopt ? asDeployed(parent, row, url) : url };
  }

  const subscription = new pubsub.Subscription(name, inputs, {
    ...guarded(row, subscriptionPath(project, name), ignoredInAdoption(row, mayHaveSecretUrl)),
    parent,
    dependsOn,
    additionalSecretOutputs: push?.secretFrom ? ["pushConfig"] : undefined,
  });
  return withAllArguments(subscription, row);
}

/** The replay clause is made from the topic's path. Offline the path stays a mark, and the row's own mark is used. */
function filterOnceKnown(topic: pulumi.Input<string>, row: ResolvedSubscription): pulumi.Output<string> {
  return pulumi.output(topic).apply((path) => {
    const address = replayAddress(isUnknown(path) ? row.topic : path, identityOf(row));
    return withReplayClause(address, row.rowFilter);
  });
}

function ignoredInAdoption({ cloudStorage }: ResolvedSubscription, mayHaveSecretUrl: boolean): string[] {
  return changeable(SUBSCRIPTION).flatMap((field) => {
    const only = (parts: string[]): string[] => parts.map((part) => `${field}.${part}`);
    // An ignored value is copied from Google into the state in clear, so a secret URL has to match instead.
    if (field === "pushConfig" && mayHaveSecretUrl) return only(["attributes", "oidcToken", "noWrapper"]);
    // The whole section would bring along its `state`, which the provider refuses as an argument.
    if (field === "cloudStorageConfig" && cloudStorage)
      return only(Object.values(SUBSCRIPTION.cloudStorage.keys).map((setting) => setting.field));
    return field;
  });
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

/** The fields that can change in place. Adoption ignores them, so that the import matches and changes nothing. */
function changeable(settings: AnySettings): string[] {
  const fields = Object.values(settings).flatMap(({ field, replaces }) => (replaces ? [] : field.replace(/\..*/, "")));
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
