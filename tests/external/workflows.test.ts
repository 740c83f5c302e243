import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { ROOT, run, shipped, tempFolder, write } from "../support/project";

const files = [".github/workflows", "templates/.github/workflows"].flatMap((folder) =>
  readdirSync(join(ROOT, folder)).map((file) => `${folder}/${file}`),
);

describe("the GitHub workflows", () => {
  it("pass actionlint", async () => {
    const { code, output } = await run("actionlint", files, { cwd: ROOT });
    assert.deepEqual([code, output], [0, ""]);
  });

  it("start with no permission, use no stored secret, and never skip the preview", () => {
    for (const text of files.map(shipped)) {
      assert.deepEqual(parse(text).permissions, {});
      assert.doesNotMatch(text, /secrets\.|pull_request_target|--skip-preview/);
    }
  });

  it("put the errors of diff in the report as code, and keep its exit code", async () => {
    const { steps } = parse(shipped(".github/workflows/pull-request.yml")).jobs.review;
    const script = steps.find(({ run }) => run?.includes(" diff ")).run;
    const { code, stdout } = await run("bash", ["-ec", `npx() { echo "got @team" >&2; return 1; }\n${script}`], {
      cwd: tempFolder(),
      env: { GITHUB_STEP_SUMMARY: "summary.md" },
    });
    assert.deepEqual([code, stdout], [1, "\n    got @team\n"]);
  });

  it("show the approver of prod what the engine will do, and fail if the preview or its review does", async () => {
    const { jobs } = parse(shipped(".github/workflows/deploy.yml"));
    assert.ok(jobs.prod.needs.includes("preview-prod"));
    const script = parse(shipped(jobs["preview-prod"].uses)).jobs.preview.steps.find(({ run }) => run).run;
    const outcome = async (pulumi: number, diff: number) => {
      const tools = `pulumi() { echo "$@"; return ${pulumi}; }; npx() { cat plan.json; return ${diff}; }`;
      const env = { STACK: "prod", GITHUB_STEP_SUMMARY: "summary.md" };
      const { code, stdout } = await run("bash", ["-ec", `${tools}\n${script}`], { cwd: tempFolder(), env });
      assert.match(stdout, /--refresh --json --show-sames/);
      return code;
    };
    assert.deepEqual([await outcome(0, 0), await outcome(0, 1), await outcome(255, 0)], [0, 1, 255]);
  });

  it("deploy only after a preview that passed, and that lost nothing", async () => {
    const { staging, prod } = parse(shipped("templates/.github/workflows/deploy.yml")).jobs;
    assert.deepEqual([prod.needs, prod.environment], ["staging", "prod"]);
    const { up } = parse(shipped(".github/workflows/deploy-stack.yml")).jobs;
    assert.deepEqual(staging.steps[0], up.steps[0]);
    for (const job of [prod, up]) {
      const deploys = async (preview: number, diff: number) => {
        const tools = `pulumi() { echo "$@"; [ "$1" = up ] || return ${preview}; }; npx() { return ${diff}; }`;
        const env = { GITHUB_JOB: "prod", STACK: "prod", GITHUB_STEP_SUMMARY: "summary.md" };
        const script = `${tools}\n${job.steps.at(-1).run}`;
        const { code, stdout } = await run("bash", ["-ec", script], { cwd: tempFolder(), env });
        assert.equal(stdout.startsWith("up --stack prod"), code === 0);
        return code === 0;
      };
      assert.deepEqual([await deploys(0, 0), await deploys(0, 1), await deploys(255, 0)], [true, false, false]);
    }
  });

  it("rerun a deployment only for the newest commit", async () => {
    const [guard] = parse(shipped(".github/workflows/deploy-stack.yml")).jobs.up.steps;
    const rerun = async (GITHUB_SHA: string) =>
      (await run("bash", ["-ec", `gh() { echo newest; }\n${guard.run}`], { env: { GITHUB_SHA } })).code;
    assert.deepEqual([await rerun("newest"), await rerun("older")], [0, 1]);
  });

  it("post one comment, and edit it from then on", async () => {
    const { steps } = parse(shipped(".github/workflows/pull-request.yml")).jobs.comment;
    const cwd = tempFolder({ "report/1-diff.md": "report" });
    // Stands in for GitHub's CLI: a listing finds $FOUND, and any other call is echoed.
    write(cwd, { "gh.sh": 'gh() { if [ "$2" = --paginate ]; then echo "$FOUND"; else echo "$@"; fi; }' });
    const comment = async (FOUND: string) =>
      (
        await run("bash", ["-ec", `. ./gh.sh\n${steps.at(-1).run}`], {
          cwd,
          env: { FOUND, ISSUES: "issues", NUMBER: "7" },
        })
      ).output;
    assert.match(await comment(""), /^api --silent issues\/7\/comments /);
    assert.match(await comment("42"), /^api --silent --method PATCH issues\/comments\/42 /);
  });
});
