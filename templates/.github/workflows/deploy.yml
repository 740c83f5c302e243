name: Deploy
on:
  push:
    branches: [main]

permissions: {}

# One deployment at a time, and never one cut short.
concurrency:
  group: deploy
  cancel-in-progress: false

env:
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}

jobs:
  # Skipped until the variables of node_modules/reliable-pubsub/docs/guides/deploy.md are set.
  # A job deploys the stack of its own name.
  staging:
    if: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER != '' && vars.PULUMI_BACKEND_URL != '' }}
    runs-on: ubuntu-latest
    environment: staging
    permissions: &permissions
      contents: read
      id-token: write
    steps: &deploy # An older table could shorten a retention that was raised since, which deletes messages.
      - name: Refuse to rerun an outdated commit
        if: ${{ github.run_attempt != '1' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ "$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_REF_NAME" --jq .sha)" != "$GITHUB_SHA" ]; then
            echo "::error::$GITHUB_REF_NAME has moved on. To go back, revert in a pull request."
            exit 1
          fi
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/pulumi
        with:
          workload-identity-provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          service-account: ${{ vars.GCP_DEPLOY_SERVICE_ACCOUNT }}
      - name: Stop at a loss in a protected row, and otherwise deploy
        run: |
          pulumi preview --stack "$GITHUB_JOB" --json --show-sames --show-replacement-steps > plan.json || failed=$?
          npx reliable-pubsub diff --plan plan.json --allow-unprotected >> "$GITHUB_STEP_SUMMARY"
          [ -z "$failed" ]
          pulumi up --stack "$GITHUB_JOB" --yes --non-interactive --parallel 64

  # Waits for an approval once the environment "prod" has required reviewers.
  prod:
    needs: staging
    runs-on: ubuntu-latest
    environment: prod
    permissions: *permissions
    steps: *deploy
