# The right result of each case of cases.test.ts, by its name. Work it out from the configuration, before you run it.
#   finds: every finding of `check`, as its severity, its code, and its resource's name in Terraform.
#   errorsIfComplete: the errors that --complete adds to those.
#   says: words that must be in some finding's message or fix.
#   plays: every row of `rehearse`, with those of deadLetter, depthAlert and ageAlert that apply to it.

# The cases in ../stack/cases/plans.

ack-in-the-wrong-place:
  finds: [warning unwatched-drain hold, unknown missing-grant work]
  errorsIfComplete: [missing-grant work]
  plays: { work: { deadLetter: cannot-tell } }

agent-of-the-queues-project:
  finds: [error missing-grant bin, warning unwatched-drain hold]
  says: [which is not the agent of demo-shop]
  plays: { work: { deadLetter: failed } }

alert-above-one:
  finds: [warning unwatched-drain hold]
  says: [opens only above 1]
  plays: { work: { deadLetter: passed } }

alert-in-mql:
  finds: []
  plays: { work: { deadLetter: passed, depthAlert: cannot-tell } }

alert-on-an-exports-depth:
  finds: [warning unwatched-drain hold]
  says: [the dead-letter topic's send_request_count]
  plays: { work: { deadLetter: passed } }

alert-on-failed-forwarding:
  finds: [warning unwatched-drain hold]
  plays: { work: { deadLetter: passed } }

# The sandbox has no such metric.
alert-on-the-topics-backlog:
  finds: []
  plays: { work: { deadLetter: passed, depthAlert: cannot-tell } }

alert-on-the-wrong-name:
  finds: [warning unwatched-drain hold]
  plays: { work: { deadLetter: passed } }

alert-with-new-channels:
  finds: []
  plays: { work: { deadLetter: passed, depthAlert: passed } }

binding-with-a-new-account:
  finds: [warning unwatched-drain hold, unknown missing-grant work]
  plays: { work: { deadLetter: cannot-tell } }

blank-defaults:
  finds: [warning unwatched-drain hold]
  plays: { work: { deadLetter: passed } }

bucket-as-drain:
  finds: [warning unwatched-drain hold]
  says: [the dead-letter topic's send_request_count]
  plays: { work: { deadLetter: passed } }

counted-switch:
  finds: [warning unwatched-drain hold]
  plays: { work: { deadLetter: passed } }

# A role's permissions are not read.
custom-role:
  finds: [warning unwatched-drain hold, unknown missing-grant work, unknown missing-grant bin]
  plays: { work: { deadLetter: cannot-tell } }

forgotten-source:
  finds: [warning unwatched-drain hold, unknown missing-grant later]
  errorsIfComplete: [missing-grant later]
  plays: { work: { deadLetter: passed }, later: { deadLetter: cannot-tell } }

# The plan shows the reference, but not the suffix, so it proves no loop.
id-with-a-suffix:
  finds:
    [warning unwatched-drain hold, unknown dead-letter-loop work, unknown missing-grant work, unknown no-drain work]
  says: [refers to its own topic]
  plays: { work: { deadLetter: cannot-tell, depthAlert: cannot-tell } }

# Dataflow retries by itself, and Google advises against both policies on a subscription that a job reads.
job-with-known-paths:
  finds: [warning unwatched-drain hold]
  plays: { feed: {} }

job-with-new-ids:
  finds: [unknown no-dead-letter feed, unknown no-retry feed, unknown no-dead-letter hold, unknown no-retry hold]
  plays:
    feed: { deadLetter: cannot-tell, depthAlert: cannot-tell }
    hold: { deadLetter: cannot-tell, depthAlert: cannot-tell }

keyed-queues:
  finds: [warning unwatched-drain hold]
  plays: { mail: { deadLetter: passed }, bills: { deadLetter: passed } }

labelled-drain:
  finds: [warning unwatched-drain hold]
  plays: {}

module-for-each:
  finds: [warning unwatched-drain hold]
  plays: { mail: { deadLetter: passed }, bills: { deadLetter: passed } }

# The ID hides the whole block, and the drain is known by its topic's name.
module-with-a-list:
  finds: [warning unwatched-drain hold, unknown no-dead-letter work]
  plays: { work: { deadLetter: cannot-tell, depthAlert: cannot-tell } }

new-project:
  finds: [warning unwatched-drain hold, unknown missing-grant work, unknown missing-grant bin]
  plays: { work: { deadLetter: cannot-tell } }

# Its plan looks like that of a suffix that names another root's topic.
own-topic-as-queue:
  finds: [unknown dead-letter-loop work, unknown missing-grant work, unknown no-drain work]
  errorsIfComplete: [dead-letter-loop work]
  plays: { work: { deadLetter: cannot-tell, depthAlert: cannot-tell } }

policy-from-data:
  finds: [warning unwatched-drain hold]
  plays: { work: { deadLetter: passed } }

project-read-late:
  finds: [warning unwatched-drain hold, unknown missing-grant work, unknown missing-grant bin]
  plays: { work: { deadLetter: cannot-tell } }

push-to-a-new-service:
  finds: [warning unwatched-drain hold]
  plays: { work: { deadLetter: passed } }

queue-elsewhere:
  finds: [warning can-expire work, unknown missing-grant work, unknown no-drain work]
  plays: { work: {} }

queue-in-another-project:
  finds: [warning unwatched-drain hold]
  plays: { work: { deadLetter: passed } }

# Any subscription may be the drain of a queue that is not known.
queues-for-some-keys:
  finds:
    - unknown missing-grant work
    - unknown no-drain work
    - unknown no-dead-letter work
    - unknown no-dead-letter hold
    - unknown no-retry hold
  plays:
    mail: { deadLetter: cannot-tell, depthAlert: cannot-tell }
    bills: { deadLetter: cannot-tell, depthAlert: cannot-tell }
    mail-errors: { deadLetter: cannot-tell, depthAlert: cannot-tell }

random-id-with-a-suffix:
  finds: [unknown dead-letter-loop work, unknown missing-grant work, unknown no-drain work]
  plays: { work: { deadLetter: cannot-tell, depthAlert: cannot-tell } }

random-names:
  finds: [warning unwatched-drain hold]
  plays: { work: { deadLetter: passed } }

retained-queue:
  finds: [unknown no-drain bin]
  errorsIfComplete: [no-drain bin]
  says: [last only as long as the topic's retention]
  plays: { work: { deadLetter: cannot-tell } }

script-grants:
  finds: [warning unwatched-drain hold, unknown missing-grant work]
  errorsIfComplete: [missing-grant work]
  says: [the script of module.script-grants.terraform_data.ack may supply it]
  plays: { work: { deadLetter: cannot-tell } }

sink-with-a-binding:
  finds: []
  plays: {}

# An export cannot be made to fail in the sandbox, but it is deployed.
table-with-a-colon:
  finds: [warning unwatched-drain hold]
  plays: { work: {} }

# The cases that TABLE_CASES adds. Each follows the `# Right:` line of its file.

drain-in-another-state:
  finds: [unknown no-drain dead]
  errorsIfComplete: [no-drain dead]
  says: [no subscription in this plan, --allow no-drain:orders-dead, reliable-pubsub audit]
  plays: { work: { deadLetter: cannot-tell } }

# Neither subscription has a policy of any kind, and neither can be created.
fix-texts:
  finds:
    - error refused archive
    - error refused labelled
    - warning can-expire archive
    - warning can-expire labelled
    - warning no-dead-letter archive
    - warning no-dead-letter labelled
    - warning no-retry archive
    - warning no-retry labelled
  says: [raise ack_deadline_seconds to 60 or more, "labels.Team:"]
  plays:
    archive: &left-out { deadLetter: cannot-tell, depthAlert: cannot-tell, ageAlert: cannot-tell }
    labelled: *left-out

function-drains:
  finds: [warning unwatched-drain dead]
  plays: { work: { deadLetter: passed } }

# The topic's name says that its subscription is a drain, and a drain gets no row.
own-dead-letter-topic:
  finds: [warning unwatched-drain drain]
  plays: {}

project-by-number:
  finds: []
  plays: { work: { deadLetter: passed, depthAlert: passed } }

# The sandbox evaluates no PromQL.
promql-message-count:
  finds: []
  plays: { work: { deadLetter: passed, depthAlert: cannot-tell } }

rehearse-align-count:
  finds: []
  plays: { work: { deadLetter: passed, depthAlert: cannot-tell } }

# Its only alert is on the source's age.
rehearse-long-alignment:
  finds: [warning unwatched-drain drain]
  plays: { work: { deadLetter: passed, ageAlert: passed } }

rehearse-unknown-schema:
  finds: [warning can-expire work, warning no-dead-letter work, warning no-retry work]
  plays: { work: {} }

short-dead-letter-topic:
  finds: [error refused work]
  says: [use .id]
  plays: { work: *left-out }

# Nothing else tells that `drain` is one, so it is in doubt too.
whole-policy-unknown:
  finds: [unknown no-dead-letter work, unknown no-dead-letter drain, unknown no-retry drain]
  plays:
    work: { deadLetter: cannot-tell, depthAlert: cannot-tell }
    drain: { deadLetter: cannot-tell, depthAlert: cannot-tell }

wrong-agent:
  finds: [error missing-grant work, error missing-grant dead]
  says: [which is not the agent of demo-shop]
  plays: { work: { deadLetter: failed } }
