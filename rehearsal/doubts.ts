// What can make an observation in the sandbox worthless, so that its cell says "cannot tell".
import { AGE_METRICS, AlertIndex, seriesOf } from "../model/alerts/watchers";
import { groupBy } from "../model/group-by";
import { findingsIn, type Finding } from "../model/judge";
import { shortName } from "../model/paths";
import { byPath, queueOf, type Subscription } from "../model/topology";
import { replaceUnknowns } from "../model/unknown";
import { topologyIn, type Reading } from "../review/program";
import { cannotTell, type Cell, type Column } from "./cells";
import type { Deployment } from "./deploy";
import type { Subject } from "./stage";

const NOT_PLAYED = cannotTell(
  "not played",
  "an alert may watch this in a way that the sandbox does not play, such as a query or a count of dead letters",
);

export class Doubts {
  /** The topics and subscriptions with a transform, which the sandbox does not run. */
  private readonly transformed: ReadonlySet<string>;
  /** The topics of the subscriptions that the sandbox did not take. */
  private readonly readByLeftOut: ReadonlySet<string>;
  private declared?: AsDeclared;

  constructor(
    private readonly reading: Reading,
    { topology: { topics, subscriptions }, notDeployed }: Deployment,
  ) {
    const transformed = [...topics, ...subscriptions].filter(({ transforms }) =>
      transforms?.some(({ disabled }) => !disabled),
    );
    this.transformed = new Set(transformed.map(({ path }) => path));
    this.readByLeftOut = new Set(notDeployed.map(({ topic }) => topic));
  }

  /** The cell to report in place of what was observed. */
  weigh(cell: Cell, column: Column, subject: Subject): Cell {
    // A row declares its own grants, drain and alerts, so only a plain subscription can have them elsewhere.
    const doubt = subject.intended.row ? undefined : this.ofPlain(cell, column, subject);
    return doubt ?? this.ofTransforms(cell, column, subject) ?? cell;
  }

  private ofPlain(cell: Cell, column: Column, { intended, drain, depthAlert, ageAlert }: Subject): Cell | undefined {
    // The rules run once, and only for a plain subscription.
    this.declared ??= new AsDeclared(this.reading);
    const address = intended.declaration?.address ?? "";
    if (column === "ageAlert")
      return !ageAlert && cell.text === "off" && this.declared.mayHaveAgeAlert(address) ? NOT_PLAYED : undefined;

    const findings = this.declared.findingsOn(address);
    const whetherQueued = findings.find(({ code, severity }) => code === "no-dead-letter" && severity === "unknown");
    if (whetherQueued && cell.text === "no queue") return cannotTell("not known", whetherQueued.message);
    if (column === "depthAlert") {
      const isUnwatched = findings.some(({ code, severity }) => code === "unwatched-drain" && severity === "warning");
      return queueOf(intended) && drain && !depthAlert && cell.text === "off" && !isUnwatched ? NOT_PLAYED : undefined;
    }
    if (column !== "deadLetter" || findings.some(({ severity }) => severity === "error")) return undefined;
    const hasFailed = cell.status === "failed";
    if (!hasFailed && cell.status !== "passed") return undefined;
    if (hasFailed && this.readByLeftOut.has(intended.deadLetter?.topic ?? ""))
      return cannotTell("left out", "its drain was left out");
    // A pass is in doubt too: the sandbox has every competing grant at once, and no filter that is not known yet.
    const codes = ["missing-grant", "no-drain", "filtered-drain"];
    const doubt = findings.find(({ code, severity }) => severity === "unknown" && codes.includes(code));
    return (
      doubt &&
      cannotTell(
        hasFailed ? cell.text : "not known",
        replaceUnknowns(doubt.message, () => "…"),
      )
    );
  }

  private ofTransforms(cell: Cell, column: Column, { intended, drain }: Subject): Cell | undefined {
    if (cell.status !== "passed" || column === "recovery") return undefined;
    const reachesTheDrain = column === "deadLetter" || column === "depthAlert" || column === "replay";
    const route = [intended.topic, intended.path, ...(reachesTheDrain && drain ? [drain.topic, drain.path] : [])];
    const transformer = route.find((path) => this.transformed.has(path));
    if (!transformer) return undefined;
    const detail = `it passed without the transform of ${shortName(transformer)}, which the sandbox does not run, and which could drop or change a message`;
    return cannotTell("transform", detail);
  }
}

/** The subscriptions before stand-ins replaced what is not known. A name may be among that, so each goes by its address. */
class AsDeclared {
  private readonly byAddress: ReadonlyMap<string, Subscription>;
  private readonly alerts: AlertIndex;
  /** By the path of their resource or, for `unwatched-drain`, of the dead-letter topic. */
  private readonly findings: ReadonlyMap<string, readonly Finding[]>;

  constructor(reading: Reading) {
    const topology = topologyIn(reading);
    const subscriptions = byPath(topology.subscriptions);
    this.byAddress = new Map(topology.subscriptions.map((each) => [each.declaration.address, each]));
    this.alerts = new AlertIndex(topology.alertPolicies.filter(({ enabled }) => enabled !== false));
    this.findings = groupBy(findingsIn(topology, reading.plan), ({ code, resource }) =>
      code === "unwatched-drain" ? (subscriptions.get(resource)?.topic ?? resource) : resource,
    );
  }

  /** The findings on a subscription and on its dead-letter topic. */
  findingsOn(address: string): Finding[] {
    const { path = "", deadLetter } = this.byAddress.get(address) ?? {};
    return [path, deadLetter?.topic ?? ""].flatMap((each) => this.findings.get(each) ?? []);
  }

  mayHaveAgeAlert(address: string): boolean {
    const watched = this.byAddress.get(address);
    return AGE_METRICS.some((metric) => watched && this.alerts.watchers(seriesOf(watched, metric)).length > 0);
  }
}
