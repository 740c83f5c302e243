// The types of resource that have a part in delivering messages. `google` and `google-beta` name them alike.
import { TYPES } from "../declared";

const SAME_AS: Record<string, string> = {
  pubsub_topic: TYPES.topic,
  pubsub_subscription: TYPES.subscription,
  pubsub_schema: TYPES.schema,
  monitoring_alert_policy: TYPES.alertPolicy,
  monitoring_notification_channel: TYPES.channel,
  project: TYPES.project,
  project_service_identity: TYPES.serviceIdentity,
  service_account: TYPES.serviceAccount,
  kms_crypto_key: TYPES.key,
  cloudfunctions_function: TYPES.function,
  cloudfunctions2_function: TYPES.functionV2,
  eventarc_trigger: TYPES.trigger,
  cloud_scheduler_job: TYPES.schedulerJob,
  storage_notification: TYPES.bucketNotification,
  dataflow_job: TYPES.dataflowJob,
  dataflow_flex_template_job: TYPES.flexJob,
  logging_project_sink: "gcp:logging/projectSink:ProjectSink",
  logging_folder_sink: "gcp:logging/folderSink:FolderSink",
  logging_organization_sink: "gcp:logging/organizationSink:OrganizationSink",
  logging_billing_account_sink: "gcp:logging/billingAccountSink:BillingAccountSink",
};
const GRANTS: Record<string, string> = {
  pubsub_topic: "gcp:pubsub/topicIAM",
  pubsub_subscription: "gcp:pubsub/subscriptionIAM",
  project: "gcp:projects/iAM",
  kms_crypto_key: "gcp:kms/cryptoKeyIAM",
  kms_key_ring: "gcp:kms/keyRingIAM",
};

/** Undefined for any other type, and for a data source. */
export function pulumiTypeOf({ mode, type }: { readonly mode?: string; readonly type?: string }): string | undefined {
  const [, name = "", form] =
    /^google_(\w+?)(?:_iam_(member|binding|policy))?$/.exec((mode === "managed" && type) || "") ?? [];
  if (!form) return SAME_AS[name];
  return GRANTS[name] && `${GRANTS[name]}${form.charAt(0).toUpperCase()}${form.slice(1)}:Grant`;
}
