// A subscription that takes over from others lists them in its labels, so that the live project alone tells of a move.
import { hash } from "node:crypto";
import type { Labels } from "./fields";
import { projectOf, shortName, subscriptionPath } from "./paths";
import type { Subscription } from "./topology";

/** A label's key has a former name's position, oldest first, and its token. The value is the name, if a label can hold it. */
const LABEL = /^formerly-(\d+)-([\da-f]{8})$/;

type Labelled = Pick<Subscription, "path" | "labels">;

export const digest = (text: string, length: number): string => hash("sha256", text).slice(0, length);

/** Stands for a subscription in replay filters and labels. */
export const tokenOf = (path: string): string => digest(path, 8);

export function formerlyLabels(paths: readonly string[]): Labels {
  const value = (name: string): string => (/^[a-z\d_-]{1,63}$/.test(name) ? name : "_");
  return Object.fromEntries(
    paths.map((path, index) => [`formerly-${index + 1}-${tokenOf(path)}`, value(shortName(path))]),
  );
}

export const isFormerlyLabel = (key: string): boolean => LABEL.test(key);

/** Oldest first. `name` is missing where its label cannot hold it. */
export function formerly({ path, labels }: Labelled): { token: string; name?: string }[] {
  return Object.entries(labels)
    .flatMap(([key, name]) => {
      const [, position, token] = LABEL.exec(key) ?? [];
      const isWhole = token && tokenOf(subscriptionPath(projectOf(path), name)) === token;
      return token ? [{ position: Number(position), token, name: isWhole ? name : undefined }] : [];
    })
    .sort((a, b) => a.position - b.position);
}

/** The token of the row's oldest name, which all its later ones share. */
export function firstTokenOf(subscription: Labelled): string {
  return formerly(subscription)[0]?.token ?? tokenOf(subscription.path);
}

export function wasCalled(subscription: Labelled, path: string): boolean {
  return subscription.path === path || formerly(subscription).some(({ token }) => token === tokenOf(path));
}

/** Gives a function that finds the newest of `subscriptions` to have taken over from a path. */
export function successorAmong<T extends Labelled>(subscriptions: readonly T[]): (path: string) => T | undefined {
  const heirs = subscriptions
    .map((each) => ({ each, former: formerly(each) }))
    .sort((a, b) => a.former.length - b.former.length);
  const byToken = new Map(heirs.flatMap(({ each, former }) => former.map(({ token }) => [token, each])));
  return (path) => byToken.get(tokenOf(path));
}
