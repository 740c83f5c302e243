// Serves `Messaging` to programs in other languages. It decides nothing itself: the component checks every argument.
import * as pulumi from "@pulumi/pulumi";
import { Messaging, readStackTable, type MessagingArgs } from "../components";
import { show } from "../text/printable";
import { MESSAGING, packageSchema, VERSION } from "./schema";

export class MessagingProvider implements pulumi.provider.Provider {
  readonly version = VERSION;
  /** By URN, which is all that a method's call knows of its component. */
  private readonly components = new Map<string, Messaging>();

  async getSchema(): Promise<string> {
    return JSON.stringify(packageSchema());
  }

  async construct(
    name: string,
    type: string,
    inputs: pulumi.Inputs,
    opts: pulumi.ComponentResourceOptions,
  ): Promise<pulumi.provider.ConstructResult> {
    if (type !== MESSAGING) throw new pulumi.RunError(`there is no component ${type}; use ${MESSAGING}`);
    const messaging = new Messaging(name, argumentsFrom(inputs), opts);
    this.components.set(await valueOf(messaging.urn), messaging);
    return { urn: messaging.urn, state: { ...messaging.outputs } };
  }

  async call(token: string, inputs: pulumi.Inputs): Promise<pulumi.provider.InvokeResult> {
    const { __self__: self, topic, subscription, members } = inputs;
    const messaging = this.components.get(await valueOf(self));
    if (!messaging) throw new pulumi.RunError(`${token}: call it on a Messaging of this program`);
    if (token === `${MESSAGING}/grantPublish`) rowOf(messaging.topics, "topic", topic).grantPublish(members);
    else if (token === `${MESSAGING}/grantConsume`)
      rowOf(messaging.subscriptions, "subscription", subscription).grantConsume(members);
    else throw new pulumi.RunError(`there is no method ${token}`);
    return { outputs: {} };
  }
}

/** Without `table`, it is the one in the stack's config, where `check` and `diff` find it too. */
function argumentsFrom({ project, table, overrides, ...others }: pulumi.Inputs): MessagingArgs {
  const [unknown] = Object.keys(others);
  if (unknown) throw new pulumi.RunError(`${unknown}: unknown argument; the arguments are project, table, overrides`);
  if (table) return { project, table, overrides };
  const configured = readStackTable();
  if (overrides && configured.overrides)
    throw new pulumi.RunError("overrides: the stack's config has overrides too; keep one");
  return { project, table: configured.table, overrides: overrides ?? configured.overrides };
}

function rowOf<Row>(rows: Record<string, Row>, key: string, name: unknown): Row {
  const found = Object.entries(rows).find(([row]) => row === name);
  if (found) return found[1];
  const got = pulumi.Output.isInstance(name) ? "an Output" : show(name);
  throw new pulumi.RunError(`${key}: got ${got}, use the name of a row: ${Object.keys(rows).join(", ")}`);
}

/** Only for a value that a preview knows too. */
function valueOf(input: pulumi.Input<string>): Promise<string> {
  return new Promise((resolve) => pulumi.output(input).apply(resolve));
}
