description: Reviews a pasted diff, or changes named like "the staged changes"; one agent lists defects, a second attacks them, a third keeps the survivors
steps:
  - name: propose
    agent: review-proposer
    retry: {max: 1, backoff_secs: 2}
  - name: dispute
    agent: review-disputer
    input: |
      <material>
      ${input}
      </material>

      <claims>
      ${steps.propose.output}
      </claims>
    retry: {max: 1, backoff_secs: 2}
  - name: arbitrate
    agent: review-arbiter
    input: |
      <material>
      ${input}
      </material>

      <claims>
      ${steps.propose.output}
      </claims>

      <rebuttals>
      ${steps.dispute.output}
      </rebuttals>
    retry: {max: 1, backoff_secs: 2}
