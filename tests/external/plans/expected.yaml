# The right result of each case of cases.test.ts, by its name. Work it out from the configuration, before you run it.
#   finds: every finding of `check`, as its severity, its code, and its resource's name in Terraform.
#   says: words that must be in some finding's message or fix.
#   plays: every row of `rehearse`, with those of deadLetter, depthAlert and ageAlert that apply to it.

# The cases in ../stack/cases/plans.

script-grants:
  finds: [warning unwatched-drain hold, unknown missing-grant work]
  says: [the script of module.script-grants.terraform_data.ack may supply it]
  plays: { work: { deadLetter: cannot-tell } }

# The cases that TABLE_CASES adds. Each follows the `# Right:` line of its file.

drain-in-another-state:
  finds: [unknown no-drain dead]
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
