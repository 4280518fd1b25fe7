# agentfleet -C examples/router pipeline run router "Exporting a report crashes the page"
description: Sorts a request, then hands it to the one agent that suits it
steps:
  - name: sort
    agent: sorter
  - name: defect
    agent: debugger
    when: {value: "${steps.sort.kind}", equals: defect}
  - name: feature
    agent: planner
    when: {value: "${steps.sort.kind}", equals: feature}
