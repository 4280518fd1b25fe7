description: Lists the defects in a change, for code-review
system_prompt: ./review-proposer.md
entrypoint: false
tools: [git.diff, git.log, files.read, files.list, files.search]
resources: [repo]
max_iterations: 16
max_tool_calls: 40
