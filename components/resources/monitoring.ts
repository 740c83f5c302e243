import * as monitoring from "@pulumi/gcp/monitoring";
import * as pulumi from "@pulumi/pulumi";
import type { Alert, ManagedResource, ResolvedChannel, ResolvedTable, Source } from "../../model/resolved";
import { alertText } from "../../table/expand/alert-text";
import { alertPolicyFields, channelFields, dashboardFields } from "../../table/expand/monitoring";
import { secretFrom } from "../inputs/config";
import type { Outputs } from "../inputs/outputs";
import type { Shared } from "./shared";

/** One policy for each alert of a subscription or drain. `sources` are the rows that the person on call should know of. */
export function declareAlerts(
  parent: pulumi.Resource,
  watched: ManagedResource & { readonly alerts: readonly Alert[] },
  sources: readonly Source[] | pulumi.Output<Source[]>,
  { access, channels, outputs }: Shared,
): void {
  for (const alert of watched.alerts) {
    const notified = alert.channels.map((name) => channels[name]);
    const isLate = pulumi.Output.isInstance<Source[]>(sources);
    const inputs = outputs.reveal<monitoring.AlertPolicyArgs>(
      alertPolicyFields(alert, watched, isLate ? [] : sources, notified),
    );
    if (isLate) inputs.documentation = sources.apply((all) => alertText(alert.key, watched, all).documentation);
    new monitoring.AlertPolicy(`${watched.name}/${alert.key}`, inputs, { parent, dependsOn: access.ready });
  }
}

export function declareChannels(
  name: string,
  table: ResolvedTable,
  outputs: Outputs,
  opts: pulumi.CustomResourceOptions,
): Shared["channels"] {
  const declare = (channel: ResolvedChannel): pulumi.Input<string> => {
    if (channel.id) return outputs.reveal(channel.id);
    return new monitoring.NotificationChannel(
      // The type is in the URN because Google cannot change a channel's type.
      `${name}/${channel.type}/${channel.name}`,
      outputs.reveal(channelFields(channel, table, channel.secretFrom && secretFrom(channel.secretFrom))),
      // A webhook's URL has no sensitive field, and comes back among the plain labels.
      { ...opts, additionalSecretOutputs: channel.type === "webhook" ? ["labels"] : undefined },
    ).name;
  };
  return Object.fromEntries(table.channels.map((channel) => [channel.name, declare(channel)]));
}

export function declareDashboard(
  name: string,
  table: ResolvedTable,
  outputs: Outputs,
  opts: pulumi.CustomResourceOptions,
): void {
  new monitoring.Dashboard(`${name}/dashboard`, outputs.reveal(dashboardFields(table)), opts);
}
