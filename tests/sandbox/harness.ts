import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { type Sandbox, type SandboxOptions, startSandbox } from "../../sandbox";

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
export const PROJECT = "projects/demo-test";
export const topic = (id: string) => `${PROJECT}/topics/${id}`;
export const subscription = (id: string) => `${PROJECT}/subscriptions/${id}`;
export const texts = (received: any[]): string[] =>
  received.map(({ message }) => Buffer.from(message.data ?? "", "base64").toString());

export async function until(condition: () => unknown) {
  while (!(await condition())) await sleep(5);
}

/** A sandbox with a clock that stands still, driven over REST. It starts with the topic `orders`. */
export class Harness {
  sandbox!: Sandbox;
  now = 0;

  async start(options: SandboxOptions = {}) {
    await this.sandbox?.close();
    this.now = Date.parse("2030-01-02T03:04:05.678Z");
    this.sandbox = await startSandbox({ clock: () => this.now, ...options });
    await this.ok("PUT", topic("orders"));
  }

  /** A path with no leading slash is a resource name under /v1/. */
  async call(method: string, path: string, body?: unknown) {
    const url = this.sandbox.url + (path.startsWith("/") ? path : `/v1/${path}`);
    const response = await fetch(url, { method, ...(body !== undefined && { body: JSON.stringify(body) }) });
    return { status: response.status, json: (await response.json()) as any };
  }

  async ok(method: string, path: string, body?: unknown) {
    const { status, json } = await this.call(method, path, body);
    assert.equal(status, 200, JSON.stringify(json));
    return json;
  }

  /** "OK", or the error's status. */
  async outcome(method: string, path: string, body?: unknown): Promise<string> {
    return (await this.call(method, path, body)).json.error?.status ?? "OK";
  }

  subscribe(id: string, settings: object = {}) {
    return this.ok("PUT", subscription(id), { topic: topic("orders"), ...settings });
  }

  publish(bodies: string[], extra: object = {}) {
    const messages = bodies.map((body) => ({ data: Buffer.from(body).toString("base64"), ...extra }));
    return this.ok("POST", `${topic("orders")}:publish`, { messages });
  }

  async pull(id: string, maxMessages = 1000): Promise<any[]> {
    const reply = await this.ok("POST", `${subscription(id)}:pull`, { maxMessages, returnImmediately: true });
    return reply.receivedMessages ?? [];
  }

  ack(id: string, received: any[]) {
    return this.outcome("POST", `${subscription(id)}:acknowledge`, { ackIds: received.map(({ ackId }) => ackId) });
  }

  /** With no seconds, a nack. */
  modify(id: string, received: any[], ackDeadlineSeconds = 0) {
    const ackIds = received.map(({ ackId }) => ackId);
    return this.outcome("POST", `${subscription(id)}:modifyAckDeadline`, { ackIds, ackDeadlineSeconds });
  }

  /** The points of a metric of subscriptions in the last hour, newest first. */
  async points(metric: string): Promise<{ minutesAgo: number; value: number }[]> {
    const query = new URLSearchParams({
      filter: `metric.type = "pubsub.googleapis.com/subscription/${metric}"`,
      "interval.startTime": new Date(this.now - HOUR).toISOString(),
      "interval.endTime": new Date(this.now).toISOString(),
    });
    const { timeSeries } = await this.ok("GET", `/v3/${PROJECT}/timeSeries?${query}`);
    return (timeSeries ?? [])
      .flatMap(({ points }: any) => points)
      .map(({ interval, value }: any) => ({
        minutesAgo: (this.now - Date.parse(interval.endTime)) / MINUTE,
        value: Number(value.int64Value),
      }));
  }

  async grant(resource: string, role: string, member: string) {
    const { bindings = [], etag } = await this.ok("POST", `${resource}:getIamPolicy`);
    const policy = { etag, bindings: [...bindings, { role: `roles/${role}`, members: [member] }] };
    await this.ok("POST", `${resource}:setIamPolicy`, { policy });
  }

  async agent() {
    const { response } = await this.ok("POST", `${PROJECT}/services/pubsub.googleapis.com:generateServiceIdentity`);
    return `serviceAccount:${response.email}`;
  }

  /** The subscription `source`, which dead-letters to `drain` after five attempts, given the agent's roles. */
  async deadLetterPath(settings: object = {}, roles = ["publisher", "subscriber"]) {
    await this.ok("PUT", topic("dead"));
    await this.subscribe("drain", { topic: topic("dead") });
    await this.subscribe("source", { deadLetterPolicy: { deadLetterTopic: topic("dead") }, ...settings });
    for (const role of roles) {
      await this.grant(
        role === "publisher" ? topic("dead") : subscription("source"),
        `pubsub.${role}`,
        await this.agent(),
      );
    }
  }

  /** Pulls and nacks until nothing comes, or ten times, and gives each delivery's attempt number. */
  async poison(id: string) {
    const attempts: number[] = [];
    for (let received; attempts.length < 10 && (received = await this.pull(id)).length > 0;) {
      attempts.push(received[0].deliveryAttempt);
      await this.modify(id, received);
    }
    return attempts;
  }
}

/** Gives each test of the suite a new sandbox. */
export function useSandbox(options?: SandboxOptions) {
  const harness = new Harness();
  beforeEach(() => harness.start(options));
  afterEach(() => harness.sandbox.close());
  return harness;
}
