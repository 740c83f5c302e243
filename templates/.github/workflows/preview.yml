name: Preview
on: pull_request

permissions: {}

jobs:
  # Needs no account. What the change does to messages is in the run's summary.
  review:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          # The checkout is a merge commit, and its first parent is the base.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: lts/*
      - run: npm ci
      - run: npx reliable-pubsub diff --base HEAD^1 >> "$GITHUB_STEP_SUMMARY"
      - run: npx reliable-pubsub rehearse --stack prod
      - run: npm test

  # Skipped until the variables of node_modules/reliable-pubsub/docs/guides/deploy.md are set,
  # and for a pull request that gets no cloud access.
  preview:
    if: ${{ vars.GCP_PREVIEW_SERVICE_ACCOUNT != '' && github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]' }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    env:
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/pulumi
        with:
          workload-identity-provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          service-account: ${{ vars.GCP_PREVIEW_SERVICE_ACCOUNT }}
      # A preview that failed still has its steps, and diff fails on it after reporting them.
      - run: |
          pulumi preview --stack prod --refresh --json --show-sames --show-replacement-steps > plan.json || failed=$?
          npx reliable-pubsub diff --plan plan.json --allow-unprotected >> "$GITHUB_STEP_SUMMARY"
          exit "${failed:-0}"
