// Creates the channels and the alert policies.
import type { Json } from "../../model/fields";
import { projectOf } from "../../model/paths";
import type { Topology } from "../../model/topology";
import { isUnknown } from "../../model/unknown";
import { each, forGoogle, type Requests } from "./requests";

/** What the provider spells differently from Monitoring's API, in a channel or a policy. */
interface ProviderFields {
  readonly name?: string;
  readonly labels?: Json;
  readonly sensitiveLabels?: { readonly authToken?: string; readonly serviceKey?: string };
  readonly notificationChannels?: readonly string[];
  readonly alertStrategy?: {
    readonly notificationChannelStrategies?: readonly { readonly notificationChannelNames?: readonly string[] }[];
  };
}

/** Returns the name that the sandbox picks. */
async function createInMonitoring(collection: string, fields: Json, api: Requests): Promise<string> {
  const { name, declaration: _declaration, key: _key, ...body } = fields;
  return (await api.call("POST", `v3/projects/${projectOf(String(name))}/${collection}`, forGoogle(body))).name;
}

/** Returns each channel's name in the sandbox, by the mark that stood for it. */
export async function deployChannels({ channels }: Topology, api: Requests): Promise<Map<string, string>> {
  const names = new Map<string, string>();
  await each(channels, async (channel) => {
    const { sensitiveLabels, labels, ...fields }: ProviderFields = channel;
    const all = { ...labels, auth_token: sensitiveLabels?.authToken, service_key: sensitiveLabels?.serviceKey };
    const request = createInMonitoring("notificationChannels", { ...fields, labels: all }, api);
    const name = await api.attempt(request, channel.declaration?.name);
    if (name) names.set(channel.name, name);
  });
  return names;
}

/** Returns each policy's name in the sandbox, by its declared name. */
export async function deployAlerts(
  { alertPolicies }: Topology,
  channelNames: ReadonlyMap<string, string>,
  api: Requests,
): Promise<Record<string, string>> {
  // A whole list may be one stand-in. A channel that was left out still has its mark.
  const deployed = (channels?: readonly string[]) =>
    channels &&
    [channels]
      .flat()
      .map((name) => channelNames.get(name) ?? name)
      .filter((name) => !isUnknown(name));
  const names: Record<string, string> = {};
  await each(alertPolicies, async (policy) => {
    const { alertStrategy, notificationChannels, ...fields }: ProviderFields = policy;
    const { notificationChannelStrategies: reminders, ...strategy } = alertStrategy ?? {};
    const notificationChannelStrategy = reminders?.map((reminder) => ({
      ...reminder,
      notificationChannelNames: deployed(reminder.notificationChannelNames),
    }));
    const body = {
      ...fields,
      notificationChannels: deployed(notificationChannels),
      alertStrategy: alertStrategy && { ...strategy, notificationChannelStrategy },
    };
    const name = await api.attempt(createInMonitoring("alertPolicies", body, api), policy.declaration.name);
    if (name) names[policy.declaration.name] = name;
  });
  return names;
}
