#!/bin/sh
# Install the agent programs that the tests drive into .agents/, at the versions they were written for.
set -eu
cd "$(dirname "$0")/../.."
npm install --prefix .agents --no-package-lock --no-audit --no-fund --ignore-scripts \
    @anthropic-ai/claude-code@2.1.358 \
    @openai/codex@0.177.4 \
    opencode-ai@1.19.5 \
    @google/gemini-cli@0.72.0
