self-hosted-runner:
  labels: [gpu, staff]
