description: Tries to refute each defect that review-proposer claims, for code-review
system_prompt: ./review-disputer.md
entrypoint: false
tools: [git.diff, git.log, files.read, files.list, files.search]
resources: [repo]
