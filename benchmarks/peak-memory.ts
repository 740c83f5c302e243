// Loaded with `node --require`, it prints the process's peak memory in megabytes as the last line of standard error.
// `maxRSS` would start at the size of the parent, which holds the sandbox.
let peak = 0;
setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 20).unref();
process.on("exit", () => console.error(peak / 1e6));
