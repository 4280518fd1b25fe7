description: Writes a short brief from researched facts
entrypoint: false
system_prompt: >-
  Write a brief of under 200 words in Markdown that answers the question. Lead with the answer, use only the facts given,
  name the file after each, and end with what is still open. Save it as the artifact brief.md, then reply with its first sentence.
tools: [artifact.save]
