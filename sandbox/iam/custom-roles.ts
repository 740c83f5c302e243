import { z } from "zod";
import { ApiError, checked } from "../errors";
import { applyMask, page } from "../resources";
import { type Route, route } from "../server/rest";
import type { CustomRole, Iam } from "./policies";
import { isPermission } from "./roles";

const permission = z.string().refine(isPermission, { error: ({ input }) => `${String(input)} is not a permission` });
const roleSchema = z.object({
  title: z.string().max(100).optional(),
  description: z.string().max(300).optional(),
  includedPermissions: z.array(permission).max(3000).default([]),
  stage: z.enum(["ALPHA", "BETA", "GA", "DEPRECATED", "DISABLED", "EAP"]).optional(),
});
const creationSchema = z.object({ roleId: z.string().regex(/^[\w.]{3,64}$/), role: roleSchema });

const ALL = "/v1/{name=(?:projects|organizations)/*}/roles";
const ONE = "/v1/{name=(?:projects|organizations)/*/roles/*}";

/** IAM's API for the custom roles of projects and organisations. */
export function customRoleRoutes(iam: Iam): Route[] {
  const roles = iam.customRoles;
  const store = (role: CustomRole): CustomRole => roles.set(role.name, role).find(role.name);
  const on = (verb: string, template: string, handle: Route["handle"]): Route =>
    route(`iam.roles.${verb}`, template, (request) => {
      iam.authorize(`iam.roles.${verb}`, request.name);
      return handle(request);
    });

  return [
    on("create", `POST ${ALL}`, ({ name: parent, body }) => {
      const { roleId, role } = checked(creationSchema, body);
      const name = `${parent}/roles/${roleId}`;
      roles.demandFree(name);
      return store({ name, ...role });
    }),
    on("list", `GET ${ALL}`, ({ name, query }) => {
      const listed = roles.under(name).filter(([, { deleted }]) => !deleted || query.showDeleted === "true");
      const view = (role: CustomRole): object =>
        query.view === "FULL" ? role : { ...role, includedPermissions: undefined };
      const shown = listed.map(([key, role]) => [key, view(role)] as const);
      return page("roles", shown, query);
    }),
    on("get", `GET ${ONE}`, ({ name }) => roles.find(name)),
    on("update", `PATCH ${ONE}`, ({ name, body, query }) => {
      const current = roles.find(name);
      if (current.deleted) throw new ApiError("FAILED_PRECONDITION", `The role ${name} is deleted.`);
      const paths = query.updateMask?.split(",") ?? Object.keys(roleSchema.shape);
      return store({ name, ...checked(roleSchema, applyMask(current, body, paths)) });
    }),
    on("delete", `DELETE ${ONE}`, ({ name }) => store({ ...roles.find(name), deleted: true })),
    on("undelete", `POST ${ONE}:undelete`, ({ name }) => store({ ...roles.find(name), deleted: undefined })),
  ];
}
