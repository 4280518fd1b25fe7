resources:
  notes: {path: notes}
