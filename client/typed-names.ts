// `reliable-pubsub types` marks the names in a stack's outputs with these properties. They exist only for the compiler,
// and a plain string fits each type.

/** A topic's short or full name. `Json` is what its events' `json` must be. */
export type Topic<Json = unknown> = string & { readonly "~json"?: Json; readonly "~delivery"?: never };

/** A subscription's short or full name. */
export type Subscription<Delivery extends string> = string & {
  readonly "~delivery"?: Delivery;
  readonly "~json"?: never;
};
