# Says what "terraform apply" will do to every helm_release. The runner needs Terraform, its backend's login, and Helm 3.
# Fill in KEELSON_SOURCE, and store a kubeconfig with read rights as the secret KUBECONFIG. See docs/terraform.md#in-ci.
# --edit-last replaces the Actions bot's last comment, even one from another workflow.
name: Plan the Helm releases
on:
  pull_request:
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    # Pull requests from forks get no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install Keelson
        env:
          KEELSON_SOURCE: git+https://example.com/keelson.git#COMMIT
        run: |
          echo '{"private": true}' > package.json
          npm install "$KEELSON_SOURCE"
      - uses: actions/checkout@v4
        with:
          path: source
          persist-credentials: false
      - name: Plan
        id: check
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
        run: |
          config=$(mktemp)
          trap 'rm -f "$config"' EXIT
          printenv KUBECONFIG_TEXT > "$config"
          code=0
          # The plan holds sensitive values, so it must not become an artifact.
          export KUBE_CONFIG_PATH="$config"
          terraform -chdir=source init -input=false
          terraform -chdir=source plan -input=false -out=saved
          terraform -chdir=source show -json saved > source/plan.json
          node_modules/.bin/keelson plan --terraform source/plan.json \
            --read-only --fail-on danger -o markdown --kubeconfig "$config" > report.md || code=$?
          if [ ! -s report.md ]; then
            code=2
            echo 'Keelson could not plan the releases. See the log of the run.' > report.md
          fi
          echo "code=$code" >> "$GITHUB_OUTPUT"
          cat report.md >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: |
          if [ "$(wc -c < report.md)" -gt 65000 ]; then
            echo 'The plan is too long for a comment. See the summary of the run.' > report.md
          fi
          gh pr comment "$PULL_REQUEST" --body-file report.md --edit-last --create-if-none
      - name: Verdict
        env:
          CODE: ${{ steps.check.outputs.code }}
        run: |
          case "$CODE" in
            0) ;;
            1) echo '::error::An upgrade has a danger, will fail, or will wipe a manual change.'; exit 1 ;;
            *) echo '::error::Keelson could not tell.'; exit 2 ;;
          esac
