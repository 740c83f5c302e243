/** For Pulumi.yaml. `folder` has the plugin. */
export const pluginsOf = (folder: string) =>
  `plugins: { providers: [{ name: reliable-pubsub, path: ${JSON.stringify(folder)} }] }\n`;

/** What a generated SDK does, as the start of a program that imports nothing of this package. */
export const REMOTE_MESSAGING = `
  import * as pulumi from "@pulumi/pulumi";
  const TOKEN = "reliable-pubsub:index:Messaging";
  class Messaging extends pulumi.ComponentResource {
    constructor(name, args) {
      super(TOKEN, name, { ...args, topics: undefined, subscriptions: undefined, quarantineBucket: undefined }, {}, true);
    }
    call(method, args) {
      pulumi.runtime.call(TOKEN + "/" + method, { __self__: this, ...args }, this);
    }
  }`;
