import { demand } from "../errors";
import type { Broker } from "../pubsub/broker";
import { page, projectOf } from "../resources";
import { route, type Route } from "../server/rest";
import type { Alerting } from "./incidents";

/** Monitoring's `alerts.list`. Its times are dated back from the present, as the points of a time series are. */
export function alertsRoute(broker: Broker, alerting: Alerting): Route {
  return route("monitoring.alerts.list", "GET /v3/{name=projects/*}/alerts", ({ name, query }) => {
    broker.iam.authorize("monitoring.alerts.list", name);
    demand(!query.filter || query.filter === "state=OPEN", "The sandbox knows no filter of alerts but state=OPEN.");
    broker.advance();
    const dateOf = (time: number): string => new Date(broker.time.wall() - broker.time.model() + time).toISOString();
    const alerts = alerting
      .list()
      .flatMap(({ policy, displayName, severity, subscription, state, openedAt }, index) => {
        if (projectOf(policy) !== projectOf(name) || (query.filter && state !== "open")) return [];
        const alert = {
          name: `${name}/alerts/${String(index).padStart(8, "0")}`,
          state: state.toUpperCase(),
          openTime: dateOf(openedAt),
          resource: {
            type: "pubsub_subscription",
            labels: { project_id: projectOf(name), subscription_id: subscription },
          },
          policy: { name: policy, displayName, severity },
        };
        return [[alert.name, alert] as const];
      });
    return page("alerts", alerts, query);
  });
}
