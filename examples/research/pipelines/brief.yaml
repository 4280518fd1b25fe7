description: Researches a question in the notes, then writes a brief
budget: {max_cost_usd: 1}
steps:
  - name: research
    agent: researcher
  - name: write
    agent: writer
    input: |
      Question: ${input}
      Facts: ${steps.research.facts}
      Still open: ${steps.research.unanswered}
