description: Turns each small, clear ticket into a checked change with a test, and has it reviewed; declines the rest with its questions
skip: ticket.done
steps:
  - name: triage
    agent: fix-triager
    retry: {max: 1, backoff_secs: 2}
  - name: fix
    agent: fix-author
    when: {value: "${steps.triage.verdict}", equals: attempt}
    input: |
      ${input}

      A colleague has read the code, and left this note. Check it before you rely on it:
      ${steps.triage.reason}
    retry: {max: 1, backoff_secs: 2}
  - name: review
    agent: fix-reviewer
    when: {value: "${steps.fix.verdict}", equals: fixed}
    input: |
      ${input}

      What the author says of the change:
      ${steps.fix.reason}
    retry: {max: 1, backoff_secs: 2}
  - name: revise
    agent: fix-author
    when: {value: "${steps.review.first_review}", equals: needs_changes}
    input: |
      ${input}

      The checkout has a change for this ticket already. Its author said:
      ${steps.fix.reason}

      A reviewer found the defects below. Mend those that are real. In your answer, describe the whole change,
      and say what you did about each defect.
      ${steps.review.first_review_findings}
    retry: {max: 1, backoff_secs: 2}
  # An author that gives up may leave edits behind, which must not become a pull request.
  - name: undo
    tool: git.restore
    when: {value: "${vars.verdict}", equals: not_fixed}
    params: {paths: ["."]}
