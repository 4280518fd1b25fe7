description: Keeps the defects that survive the dispute and writes the review, for code-review
system_prompt: ./review-arbiter.md
entrypoint: false
tools: [git.diff, git.log, files.read, files.list, files.search]
resources: [repo]
