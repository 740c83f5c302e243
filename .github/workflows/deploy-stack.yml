name: Deploy one stack
on:
  workflow_call:
    inputs:
      stack:
        description: The Pulumi stack, and the GitHub environment of the same name.
        type: string
        required: true
      refresh:
        description: Also undoes changes made by hand. Only for a stack whose preview has shown what that does.
        type: boolean
        default: false

permissions: {}

jobs:
  up:
    runs-on: ubuntu-latest
    environment: ${{ inputs.stack }}
    permissions:
      contents: read
      id-token: write
    env:
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
      STACK: ${{ inputs.stack }}
      REFRESH: ${{ inputs.refresh }}
    steps:
      # An older table could shorten a retention that was raised since, which deletes messages.
      - name: Refuse to rerun an outdated commit
        if: ${{ github.run_attempt != '1' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ "$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_REF_NAME" --jq .sha)" != "$GITHUB_SHA" ]; then
            echo "::error::$GITHUB_REF_NAME has moved on. To go back, revert in a pull request."
            exit 1
          fi
      - if: ${{ vars.GCP_DEPLOY_SERVICE_ACCOUNT == '' }}
        run: echo "::notice::Deployment is skipped until the environment $STACK has GCP_DEPLOY_SERVICE_ACCOUNT."
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - if: ${{ vars.GCP_DEPLOY_SERVICE_ACCOUNT != '' }}
        uses: ./.github/actions/pulumi
        with:
          workload-identity-provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          service-account: ${{ vars.GCP_DEPLOY_SERVICE_ACCOUNT }}
      - name: Stop at a loss in a protected row, and otherwise deploy
        if: ${{ vars.GCP_DEPLOY_SERVICE_ACCOUNT != '' }}
        # The preview that `up` runs first is what refuses a protected row before anything of it is deleted.
        run: |
          pulumi preview --stack "$STACK" --refresh="$REFRESH" --json --show-sames --show-replacement-steps > plan.json || failed=$?
          npx reliable-pubsub diff --plan plan.json --allow-unprotected >> "$GITHUB_STEP_SUMMARY"
          [ -z "$failed" ]
          pulumi up --stack "$STACK" --refresh="$REFRESH" --yes --non-interactive --parallel 64
