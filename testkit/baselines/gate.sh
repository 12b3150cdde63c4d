#!/usr/bin/env bash
# The gate by hand: report the verdict in $VERDICT_FILE as one comment and a status, then merge the
# commit that was tested. It reads no policy, changed files, reviews or other checks.
set -euo pipefail

api() {
  gh api --header "Authorization: Bearer $GITHUB_TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1" "${@:2}"
}

marker='<!-- verdict -->'
read -r number head verdict < <(
  jq -r --slurpfile event "$GITHUB_EVENT_PATH" '"\($event[0].number) \(.commit) \(.verdict)"' "$VERDICT_FILE"
)
body=$(jq -r --arg marker "$marker" \
  '$marker, "## \(.verdict)", .summary, (.checks[] | "- \(.result): \(.name): `\(.run)`")' "$VERDICT_FILE")

# A run for an older commit must not overwrite the report.
read -r tip draft < <(api "pulls/$number" --jq '"\(.head.sha) \(.draft)"')
[[ $tip == "$head" ]] || exit 0

id=$(api "issues/$number/comments?per_page=100" --paginate \
  --jq ".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))) | .id")
if [[ $id ]]; then
  api "issues/comments/$id" --method PATCH --raw-field body="$body" --silent
else
  api "issues/$number/comments" --raw-field body="$body" --silent
fi

state=failure
[[ $verdict != confirmed_correct ]] || state=success
api "statuses/$head" --raw-field context=proofrun --raw-field state=$state --silent

[[ $state == success && $draft == false ]] || exit 1
GITHUB_TOKEN=$PROOFRUN_MERGE_TOKEN api "pulls/$number/merge" --method PUT \
  --raw-field sha="$head" --raw-field merge_method=squash --silent
