description: Writes a digest of pull requests
entrypoint: false
system_prompt: You are given pull requests that wait for review, and a question. Answer it, then list them, one line each.
