attach:
  - {agent: judge, timing: before_all, inject: true, name: prepare}
steps:
  - {name: keep, tool: artifact.save, params: {name: notes.md, content: "Notes on ${ticket.key}"}}
  - {name: draft, tool: ticket.comment, params: {body: "Looked at ${ticket.key}"}}
  - {name: act, agent: judge, when: {value: "${ticket.key}", equals: ASK-1}, approval: required}
