# A task for each combination of parameters. Then one job picks the best result.
#
#   hpctui submit sweep.yaml -c local --wait
name: sweep
snapshot: true  # each run works in a folder of its own
upload: []      # [.] sends this file's folder along
download: [best.txt]
defaults: {time: 5m}
jobs:
  descend:
    sweep:
      rate: [0.01, 0.1, 0.4]
      start: [1, 10]
    metrics: {loss: '^(\S+) rate'}
    run: |
      mkdir -p losses
      awk -v rate="$rate" -v x="$start" 'BEGIN { for (k = 0; k < 10; k++) x -= rate * 2 * x; print x * x }' |
        sed "s/$/ rate=$rate start=$start/" | tee "losses/$HPCTUI_INDEX"

  best:
    after: [descend]
    run: sort -g losses/* | sed -n 1p | tee best.txt
