// Runs the commands that its parent sends, one at a time. It stays loaded between them, and can be killed in any.
const { Connection } = require("../../../dist/operations/google");
const { LiveProject } = require("../../../dist/operations/project");
const { openStore } = require("../../../dist/operations/store");
const { prepareRewind } = require("../../../dist/operations/moves/rewind");
const { isDone } = require("../../../dist/operations/dlq/run/outcome");

const repair = ({ data }) =>
  data.includes('"malformed"') ? { data: String(data).replace("malformed", "plain") } : undefined;
const commands = Object.fromEntries(
  ["replay", "split", "quarantine", "restore", "discard"].map((name) => {
    const run = require(`../../../dist/operations/dlq/commands/${name}`)[name];
    return [
      name,
      (connection, options) => run(connection, options).then((outcome) => ({ ok: isDone(outcome), outcome })),
    ];
  }),
);
commands.repair = (connection, options) =>
  commands.replay(connection, { ...options, transform: { name: "fix", apply: repair } });
commands.rewind = async (connection, options) => {
  const { act } = await prepareRewind(new LiveProject(connection), options);
  return { ok: true, outcome: await act() };
};

async function obey({ command, project, emulatorHost, database, options }) {
  const connection = new Connection({ project, emulatorHost });
  const store = await openStore(database);
  const result = await commands[command](connection, { ...options, store }).catch(({ message }) => ({
    ok: false,
    outcome: message,
  }));
  await Promise.all([connection.close(), store.close()]);
  process.send(result);
}

process.on("message", (order) => void obey(order));
