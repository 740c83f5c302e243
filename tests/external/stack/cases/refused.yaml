# `row` is merged into the subscription jobs-sub, on the topic jobs. `table` is merged over that. The error has all of `names`.
- why: a value that Google refuses
  row: { deadLetter: { maxAttempts: 2 } }
  names: [deadLetter.maxAttempts, "5 to 100"]
- why: a loop that Google accepts
  table: { topics: { bin: {} }, defaults: { deadLetter: { topic: bin } } }
  names: [deadLetter.topic, bin]
