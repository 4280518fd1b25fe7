steps:
  - name: save
    tool: artifact.save
    params: {name: note.md, content: "About ${ticket.title}"}
  - name: say
    tool: ticket.comment
    params: {body: "Seen ${ticket.title}"}
