# A DAG with an array in the middle. It estimates pi twice, and compares the answers.
#
#   hpctui submit diamond.yaml -c local --wait
name: diamond
snapshot: true  # each run works in a folder of its own
upload: []      # [.] sends this file's folder along
defaults: {time: 5m}
jobs:
  prepare:
    run: |
      mkdir -p results
      seq 101 108 > results/seeds.txt
      echo "wrote $(wc -l < results/seeds.txt) seeds"
      sleep 2

  simulate:
    after: [prepare]
    sweep: {player: [ada, ben, cleo, dan, eva, finn, gus, hana]}
    label: $player
    max_parallel: 4
    metrics: {error: 'off by (\S+)'}
    run: |
      RANDOM=$(sed -n "${HPCTUI_INDEX}p" results/seeds.txt)
      hits=0
      for percent in {1..100}; do
        for _ in {1..200}; do
          hits=$((hits + ((RANDOM ** 2 + RANDOM ** 2) < 32768 ** 2)))
        done
        error=$((hits * 200 / percent - 31416))
        printf '\r\033[36mthrowing darts\033[0m %3d%%, off by 0.%04d' "$percent" "${error#-}"
        sleep 0.03
      done
      printf '\n%d of 20000 hit the circle\n' "$hits"
      echo "$hits" > "results/hits.$HPCTUI_INDEX"

  series:
    after: [prepare]
    run: |
      awk 'BEGIN { for (k = 0; k < 1e6; k++) sum += (k % 2 ? -4 : 4) / (2 * k + 1); print sum }' | tee results/series
      sleep 6

  report:
    after: [simulate, series]
    run: |
      cat results/hits.* | awk '{ hits += $1 } END { print "darts: ", 4 * hits / (20000 * NR) }' | tee results/report
      echo "series: $(cat results/series)" | tee -a results/report
