// `npm run reference` writes this list from the files beside it.
import adopting from "./adopting";
import alertQuota from "./alert-quota";
import blockedKeys from "./blocked-keys";
import brokenExport from "./broken-export";
import canExpire from "./can-expire";
import deadLetterLoop from "./dead-letter-loop";
import deletedDeadLetterTopic from "./deleted-dead-letter-topic";
import deletedSchema from "./deleted-schema";
import deletedTopic from "./deleted-topic";
import detached from "./detached";
import drift from "./drift";
import filteredDrain from "./filtered-drain";
import idleAlert from "./idle-alert";
import lateAlert from "./late-alert";
import missingGrant from "./missing-grant";
import mixedIsolation from "./mixed-isolation";
import muteSink from "./mute-sink";
import noBackstop from "./no-backstop";
import noChannel from "./no-channel";
import noDeadLetter from "./no-dead-letter";
import noDrain from "./no-drain";
import noMatch from "./no-match";
import noRetry from "./no-retry";
import orphan from "./orphan";
import pushAudience from "./push-audience";
import refused from "./refused";
import schemaRevisions from "./schema-revisions";
import shortDrain from "./short-drain";
import slowRetries from "./slow-retries";
import unfinishedMove from "./unfinished-move";
import unknownLocation from "./unknown-location";
import unlabelledBucket from "./unlabelled-bucket";
import unreadBacklog from "./unread-backlog";
import unreadTopic from "./unread-topic";
import unwatchedDrain from "./unwatched-drain";

export const CATALOGUE = [
  adopting,
  alertQuota,
  blockedKeys,
  brokenExport,
  canExpire,
  deadLetterLoop,
  deletedDeadLetterTopic,
  deletedSchema,
  deletedTopic,
  detached,
  drift,
  filteredDrain,
  idleAlert,
  lateAlert,
  missingGrant,
  mixedIsolation,
  muteSink,
  noBackstop,
  noChannel,
  noDeadLetter,
  noDrain,
  noMatch,
  noRetry,
  orphan,
  pushAudience,
  refused,
  schemaRevisions,
  shortDrain,
  slowRetries,
  unfinishedMove,
  unknownLocation,
  unlabelledBucket,
  unreadBacklog,
  unreadTopic,
  unwatchedDrain,
] as const;
