# Several programs side by side in one allocation. The job fails if any of them does.
#
#   hpctui submit steps.yaml -c local --wait
name: steps
snapshot: true  # each run works in a folder of its own
upload: []      # [.] sends this file's folder along
steps:
  - {command: [echo, ocean], tasks: 2}
  - {command: [echo, atmosphere], args: {resolution: fine}}
time: 5m
