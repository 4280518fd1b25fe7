description: Lists the defects in a change, for code-review
system_prompt: ./review-proposer.md
entrypoint: false
