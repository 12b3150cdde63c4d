# A workflow for prassoai/murmur-actions, with every input that those actions have.
name: verifier
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]
permissions: {}
env:
  SLUG: verify-${{ github.event.repository.id }}-pr-${{ github.event.number }}
jobs:
  spawn:
    if: github.event.action == 'opened' || github.event.action == 'reopened'
    runs-on: ubuntu-latest
    steps:
      - id: agent
        uses: prassoai/murmur-actions/spawn@v1
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }}
          api-address: ""
          workspace: shop
          slug: ${{ env.SLUG }}
          agent-persona: verifier
          prompt: Verify ${{ github.event.pull_request.head.sha }}.
          output-schema: '{"type": "object", "required": ["works"]}'
          expected-output: respond
          on-idle: sleep
          force-new: "true"
          wait: "true"
          timeout: "300"
          model: large
          reasoning-effort: high
          purpose: Verifies one pull request
          tags: ci, pr-verify
      - env:
          AGENT: ${{ steps.agent.outputs.agent-ref }} ${{ steps.agent.outputs.phase }}
          ANSWER: ${{ steps.agent.outputs.response }} ${{ steps.agent.outputs.is-error }}
          WORKS: ${{ fromJSON(steps.agent.outputs.structured-output).works }}
        run: echo "$AGENT, $ANSWER, works=$WORKS"
  re-verify:
    if: github.event.action == 'synchronize'
    runs-on: ubuntu-latest
    steps:
      - id: deliver
        uses: prassoai/murmur-actions/queue-add@v1
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }}
          workspace: shop
          slug: ${{ env.SLUG }}
          prompt: The head is now ${{ github.event.pull_request.head.sha }}.
          preempt: "true"
          tolerate-not-running: "true"
          agent-persona: verifier
          model: small
          reasoning-effort: low
      - if: steps.deliver.outputs.delivered == 'false'
        uses: prassoai/murmur-actions/spawn@v1
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }}
          workspace: shop
          slug: ${{ steps.deliver.outputs.agent-ref }}
          prompt: Verify ${{ github.event.pull_request.head.sha }}.
          on-idle: sleep
          force-new: "true"
          wait: "false"
  teardown:
    if: github.event.action == 'closed'
    runs-on: ubuntu-latest
    steps:
      - uses: prassoai/murmur-actions/kill@v1
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }}
          workspace: shop
          slug: ${{ env.SLUG }}
          tolerate-missing: "true"
