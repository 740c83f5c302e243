import { z } from "zod";
import { ApiError, checked, demand, unimplemented } from "../errors";
import type { Iam } from "../iam/policies";
import { applyMask, checkLabels, Collection, type Json, page, stableNumber } from "../resources";
import { type RestRequest, type Route, route } from "../server/rest";
import type { Alerting } from "./incidents";
import { readPolicy } from "./policy-rules";

const SECRET_LABELS = ["auth_token", "service_key", "password"];
const requiredLabels = {
  email: "email_address",
  slack: "channel_name",
  pagerduty: "service_key",
  webhook_tokenauth: "url",
  webhook_basicauth: "url",
  sms: "number",
  google_chat: "space",
  pubsub: "topic",
};
const channelSchema = z.object({
  type: z.enum(Object.keys(requiredLabels) as (keyof typeof requiredLabels)[]),
  displayName: z.string().max(512).optional(),
  labels: z.record(z.string(), z.string()).default({}),
});

function isDefault(name: string, value: unknown): boolean {
  // `enabled` is a wrapper in Google's proto, so its `false` is a value.
  if (name === "enabled") return value === null;
  return Array.isArray(value) ? value.length === 0 : !value || value === "ALIGN_NONE";
}

/** Google leaves default values out of its replies, so a program that sends one sees a difference for ever. */
function withoutDefaults(value: unknown, key = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutDefaults(item));
  if (typeof value !== "object" || value === null || /labels$/i.test(key)) return value;
  const kept = Object.entries(value).filter(([name, inner]) => !isDefault(name, inner));
  return Object.fromEntries(kept.map(([name, inner]) => [name, withoutDefaults(inner, name)]));
}

interface ResourceType {
  readonly version: string;
  readonly plural: string;
  readonly stored: Collection<Json>;
  /** Checks a new or changed resource, and gives it as it is to be stored. */
  admit(resource: Json, name: string): Json;
  release?(request: RestRequest): void;
}

/** Monitoring's alert policies, notification channels and dashboards. */
export class MonitoringSettings {
  readonly alertPolicies = new Collection<Json>();
  readonly channels = new Collection<Json>();
  readonly dashboards = new Collection<Json>();

  constructor(
    private readonly iam: Iam,
    private readonly alerting: Alerting,
    /** Brings the metrics up to date, before a policy is evaluated for the last time. */
    private readonly advance: () => void,
  ) {}

  routes(): Route[] {
    const types: ResourceType[] = [
      {
        version: "v3",
        plural: "alertPolicies",
        stored: this.alertPolicies,
        admit: (policy, name) => this.admitPolicy(policy, name),
        release: ({ name }) => {
          this.advance();
          this.alerting.watch(name);
        },
      },
      {
        version: "v3",
        plural: "notificationChannels",
        stored: this.channels,
        admit: admitChannel,
        release: (request) => this.releaseChannel(request),
      },
      {
        version: "v1",
        plural: "dashboards",
        stored: this.dashboards,
        admit: (next, name) => this.admitDashboard(next, name),
      },
    ];
    return types.flatMap((type) => this.routesOf(type));
  }

  private routesOf(type: ResourceType): Route[] {
    const { version, plural, stored } = type;
    const all = `/${version}/{name=projects/*}/${plural}`;
    const one = `/${version}/{name=projects/*/${plural}/*}`;
    const on = (verb: string, template: string, handle: Route["handle"]): Route =>
      route(`monitoring.${plural}.${verb}`, template, (request) => {
        this.iam.authorize(`monitoring.${plural}.${verb.replace("patch", "update")}`, request.name);
        return handle(request);
      });
    const store = (name: string, given: Json): Json => {
      checkLabels((given.userLabels ?? {}) as Json);
      return stored.set(name, { ...type.admit(withoutDefaults(given) as Json, name), name }).find(name);
    };
    return [
      on("create", `POST ${all}`, ({ name: parent, body }) => {
        let id = Number(stableNumber(JSON.stringify(body.displayName ?? "")));
        while (stored.has(`${parent}/${plural}/${id}`)) id++;
        return store(`${parent}/${plural}/${id}`, body);
      }),
      on("list", `GET ${all}`, ({ name, query }) => {
        if (query.filter || query.orderBy) throw unimplemented(`filter and orderBy in monitoring.${plural}.list`);
        return page(plural, stored.under(name), query);
      }),
      on("get", `GET ${one}`, ({ name }) => stored.find(name)),
      on("patch", `PATCH ${one}`, ({ name, body, query: { updateMask } }) => {
        const current = stored.find(name);
        return store(name, updateMask ? applyMask(current, body, updateMask.split(",")) : body);
      }),
      on("delete", `DELETE ${one}`, (request) => {
        stored.find(request.name);
        type.release?.(request);
        stored.delete(request.name);
      }),
    ];
  }

  private admitPolicy(json: Json, name: string): Json {
    const policy = readPolicy(json);
    // Only the form is checked: a channel that was made outside the sandbox is taken on trust.
    for (const channel of policy.notificationChannels) {
      demand(/^projects\/[^/]+\/notificationChannels\/[^/]+$/.test(channel), `Invalid channel name ${channel}.`);
    }
    if (this.alertPolicies.has(name)) this.advance();
    this.alerting.watch(name, policy);
    const conditions = (json.conditions as Json[]).map((each, index) => ({
      ...each,
      name: `${name}/conditions/${index + 1}`,
    }));
    return { ...json, enabled: policy.enabled, conditions };
  }

  private releaseChannel({ name, query }: RestRequest): void {
    for (const policy of this.alertPolicies.values()) {
      const channels = (policy.notificationChannels ?? []) as string[];
      if (!channels.includes(name)) continue;
      if (query.force !== "true")
        throw new ApiError("FAILED_PRECONDITION", `${String(policy.name)} still uses ${name}.`);
      policy.notificationChannels = channels.filter((channel) => channel !== name);
    }
  }

  private admitDashboard(dashboard: Json, name: string): Json {
    demand(dashboard.displayName, "A dashboard needs a display name.");
    const { etag, ...content } = dashboard;
    if (etag && this.dashboards.has(name) && etag !== this.dashboards.find(name).etag) {
      throw new ApiError("ABORTED", "The dashboard has changed since it was read.");
    }
    return { ...content, etag: stableNumber(JSON.stringify(content)) };
  }
}

function admitChannel(channel: Json): Json {
  const { type, labels } = checked(channelSchema, channel);
  demand(labels[requiredLabels[type]], `A channel of type ${type} needs the label ${requiredLabels[type]}.`);
  for (const key of SECRET_LABELS) if (labels[key]) labels[key] = "********";
  return { enabled: true, ...channel, labels };
}
