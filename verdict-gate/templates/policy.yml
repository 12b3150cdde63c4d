# yaml-language-server: $schema=https://raw.githubusercontent.com/OWNER/proofrun/RELEASE_SHA/schemas/policy.json
#
# Every key is optional. proofrun reads this file from the default branch, never from a pull request.

# Bash that installs and compiles. It runs once on the change, and once on its base if needed.
# build: npm ci && npm run build

# Bash that starts the software on $PORT, and returns when it is ready. It is repeated in every run.
# A run is an isolated copy of what the build left.
# setup: ./scripts/up.sh

# Ignored folders that `build` brings up to date. They start as a clean build of the default branch left them.
# cache: [node_modules, target]

# Checks that run on every change, before any model is asked.
# checks:
#   - name: the home page loads
#     run: curl -sf localhost:$PORT/
#     expect: [Welcome]

# The files that say what is right. The agent tests against them.
# contract: [docs/api.md]

# The most that one verification, and one pull request, may take.
limits: {minutes: 20, turns: 60, dollars: 5, dollars-per-pull: 25}
