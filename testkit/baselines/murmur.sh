#!/usr/bin/env bash
# Usage: murmur.sh spawn|queue_add|kill
#
# One call to Murmur's MCP server by hand: jq to write the request, one curl, jq to read the answer.
# It has no handshake and no retry.
set -euo pipefail

jq -nc --arg tool "$1" '{jsonrpc: "2.0", id: 1, method: "tools/call", params: {name: $tool, arguments: (
  {slug: env.PROOFRUN_INPUT_SLUG, workspace: env.PROOFRUN_INPUT_WORKSPACE, description: env.PROOFRUN_INPUT_PROMPT}
  | with_entries(select(.value))
)}}' |
  curl -fsS --max-time 60 --data-binary @- "$PROOFRUN_INPUT_API_URL/mcp" \
    --header "Authorization: Bearer $PROOFRUN_API_KEY" \
    --header 'Content-Type: application/json' --header 'Accept: application/json' |
  jq -e '.result.isError == false' >/dev/null
echo "agent-ref=$PROOFRUN_INPUT_SLUG" >>"$GITHUB_OUTPUT"
