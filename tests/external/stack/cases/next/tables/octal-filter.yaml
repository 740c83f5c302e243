# expect: accepted, and a rehearsal passes.
topics: { jobs: {} }
subscriptions:
  jobs-sub: { topic: jobs, filter: 'attributes.grade = "\101"' }
