resources:
  runbooks: {path: ./runbooks}
