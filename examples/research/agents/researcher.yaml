description: Finds what the notes say about a question
entrypoint: false
system_prompt: >-
  Answer the question from the notes alone. List or search them first, then read the files that matter.
  Report each fact with the file that states it. Where the notes leave part of the question open, say so; do not guess.
tools: [files.list, files.search, files.read]
resources: [notes]
output_schema:
  type: object
  properties:
    facts:
      type: array
      items:
        type: object
        properties: {fact: {type: string}, file: {type: string}}
        required: [fact, file]
    unanswered: {type: array, items: {type: string}}
  required: [facts, unanswered]
