description: Tries to refute each defect that review-proposer claims, for code-review
system_prompt: ./review-disputer.md
entrypoint: false
