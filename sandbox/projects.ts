import { z } from "zod";
import { checked } from "./errors";
import { accountResource, type Iam, serviceAgent } from "./iam/policies";
import { Collection, idOf, type Json, page, projectOf, stableNumber } from "./resources";
import { type Route, route } from "./server/rest";

const PROJECT = "/v1/{name=projects/*}";
const SERVICE = "{name=projects/*/services/*}";

/** gcloud names a service account as `projects/-/serviceAccounts/EMAIL`. */
const inOwnProject = (name: string): string =>
  name.includes("/serviceAccounts/") ? accountResource(idOf(name)) : name;

const finished = (response: Json): Json => ({ name: "operations/finished", done: true, response });

/** Projects and their enabled APIs, and the policies of keys, tables and service accounts. Every project, key, table and account exists. */
export class Projects {
  readonly services = new Collection<Json>();
  private readonly operations = new Collection<{ project: string; response: Json }>();

  constructor(private readonly iam: Iam) {}

  routes(): Route[] {
    const guarded = (call: string, template: string, handle: Route["handle"], permission = call): Route =>
      route(call, template, (request) => {
        this.iam.authorize(permission, request.name);
        return handle(request);
      });
    const policyRoutes = (kind: string, path: string): Route[] => [
      guarded(`${kind}.getIamPolicy`, `(?:GET|POST) ${path}:getIamPolicy`, ({ name }) =>
        this.iam.read(inOwnProject(name)),
      ),
      guarded(`${kind}.setIamPolicy`, `POST ${path}:setIamPolicy`, ({ name, body }) =>
        this.iam.write(inOwnProject(name), body.policy),
      ),
    ];
    return [
      ...policyRoutes("resourcemanager.projects", PROJECT),
      ...policyRoutes("cloudkms.cryptoKeys", "/v1/{name=projects/*/locations/*/keyRings/*/cryptoKeys/*}"),
      ...policyRoutes("iam.serviceAccounts", "/v1/{name=projects/*/serviceAccounts/*}"),
      ...policyRoutes("bigquery.tables", "/bigquery/v2/{name=projects/*/datasets/*/tables/*}"),
      guarded("resourcemanager.projects.get", `GET ${PROJECT}`, ({ name }) => ({
        projectId: idOf(name),
        name: idOf(name),
        projectNumber: stableNumber(idOf(name)),
        lifecycleState: "ACTIVE",
      })),
      guarded(
        "cloudbilling.projects.getBillingInfo",
        `GET ${PROJECT}/billingInfo`,
        ({ name }) => ({ name: `${name}/billingInfo`, projectId: idOf(name) }),
        "resourcemanager.projects.get",
      ),
      guarded("serviceusage.services.list", `GET ${PROJECT}/services`, ({ name, query }) =>
        page("services", this.services.under(name), query),
      ),
      guarded("serviceusage.services.enable", `POST /v1/${SERVICE}:enable`, ({ name }) =>
        this.start(name, { service: this.enable(name) }),
      ),
      guarded(
        "serviceusage.services.batchEnable",
        `POST ${PROJECT}/services:batchEnable`,
        ({ name, body }) => {
          const { serviceIds } = checked(z.object({ serviceIds: z.array(z.string()).min(1).max(20) }), body);
          return this.start(name, { services: serviceIds.map((id) => this.enable(`${name}/services/${id}`)) });
        },
        "serviceusage.services.enable",
      ),
      route("serviceusage.operations.get", "GET /v1/{name=operations/*}", ({ name }) => {
        const { project, response } = this.operations.find(name);
        this.iam.authorize("serviceusage.operations.get", project);
        return { ...finished(response), name };
      }),
      guarded("serviceusage.services.disable", `POST /v1/${SERVICE}:disable`, ({ name }) => {
        this.services.delete(name);
        return finished({});
      }),
      guarded(
        "serviceusage.services.generateServiceIdentity",
        `POST /v1(?:beta1)?/${SERVICE}:generateServiceIdentity`,
        ({ name }) => finished({ email: serviceAgent(projectOf(name), `gcp-sa-${idOf(name).split(".")[0]}`) }),
        "serviceusage.services.enable",
      ),
    ];
  }

  /** An operation that is done by the time that the caller polls it, which takes a permission of its own. */
  private start(resource: string, response: Json): Json {
    const name = `operations/enable-${this.operations.size + 1}`;
    this.operations.set(name, { project: `projects/${projectOf(resource)}`, response });
    return { name };
  }

  private enable(name: string): Json {
    const parent = `projects/${stableNumber(projectOf(name))}`;
    const service = {
      name: `${parent}/services/${idOf(name)}`,
      parent,
      config: { name: idOf(name) },
      state: "ENABLED",
    };
    this.services.set(name, service);
    return service;
  }
}
