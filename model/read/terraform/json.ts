// The output of `terraform show -json`, as far as it is read.
import type { Json } from "../../fields";

export interface TerraformPlan {
  readonly resource_changes?: readonly ResourceChange[];
  readonly prior_state?: { readonly values?: { readonly root_module?: StateModule } };
  readonly variables?: Readonly<Record<string, { readonly value: unknown }>>;
  readonly configuration?: { readonly root_module?: Module };
  readonly errored?: boolean;
  /** Terraform writes false for a plan with `-target`. OpenTofu does not have it. */
  readonly complete?: boolean;
}

export interface ResourceChange {
  readonly address: string;
  readonly module_address?: string;
  readonly mode: "managed" | "data";
  readonly type: string;
  readonly name: string;
  readonly index?: string | number;
  /** What is left of an earlier replacement. */
  readonly deposed?: string;
  readonly change: {
    readonly actions: readonly string[];
    readonly before?: Json | null;
    readonly after?: Json | null;
    /** These three have the values' shape, with `true` at each place that they are about. */
    readonly after_unknown?: unknown;
    readonly before_sensitive?: unknown;
    readonly after_sensitive?: unknown;
  };
}

export interface StateResource {
  readonly address?: string;
  readonly mode: string;
  readonly type?: string;
  readonly deposed_key?: string;
  readonly values?: Json;
}

export interface StateModule {
  readonly resources?: readonly StateResource[];
  readonly child_modules?: readonly StateModule[];
}

export interface Expression {
  /** Each longest form comes first, and is followed by its own beginnings. */
  readonly references?: readonly string[];
  readonly constant_value?: unknown;
}

export interface Block {
  /** A nested block is a list of maps of these. One that is written with `dynamic` is missing. */
  readonly expressions?: Json;
  readonly for_each_expression?: Expression;
  readonly count_expression?: Expression;
  /** Of a module call. */
  readonly source?: string;
}

export interface ResourceBlock extends Block {
  readonly address: string;
  readonly mode?: string;
  readonly type?: string;
  readonly provider_config_key?: string;
  readonly provisioners?: readonly { readonly expressions?: { readonly command?: Expression } }[];
}

export interface Module {
  readonly resources?: readonly ResourceBlock[];
  readonly module_calls?: Readonly<Record<string, Block & { readonly module?: Module }>>;
  readonly outputs?: Readonly<Record<string, { readonly expression?: Expression }>>;
  readonly variables?: Readonly<Record<string, { readonly sensitive?: boolean }>>;
}
