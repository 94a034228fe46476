#!/bin/sh
# Install the agent programs that the tests drive, at the versions they were written for.
# They land in .agents/, which git ignores. Needs Linux and Node.js 26.
set -eu
cd "$(dirname "$0")/../.."
node -e 'process.exit(parseInt(process.versions.node) < 26 ? 1 : 0)' ||
    { echo "Node.js 26 or later is needed." >&2; exit 1; }
npm install --prefix .agents --save-exact --no-package-lock --no-audit --no-fund --ignore-scripts \
    @anthropic-ai/claude-code@2.1.361 \
    @openai/codex@0.182.0 \
    opencode-ai@1.19.6 \
    @google/gemini-cli@0.72.0

# The install scripts, skipped above, would only put these native programs in place.
platform=linux-$(node -p process.arch)
cd .agents/node_modules/.bin
ln -sf "../@anthropic-ai/claude-code-$platform/claude" claude
ln -sf "../opencode-$platform/bin/opencode" opencode
