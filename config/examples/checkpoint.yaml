# A long job in short allocations: it saves when it is signalled, and starts again until it has finished.
#
#   hpctui submit checkpoint.yaml -c local --wait
name: checkpoint
snapshot: true  # each run works in a folder of its own
upload: []
time: 1m
checkpoint: {signal: USR1, before: 50s, times: 5}   # for real work, more like time: 12h and before: 10m
retry: 1                                            # one more try after a crash, from what was last saved
run: |
  step=$(cat step.txt 2>/dev/null || echo 0)
  echo "going on from step $step"
  trap 'echo $step > step.new; mv step.new step.txt; exit 0' USR1
  while ((step < 15)); do
      sleep 1
      step=$((step + 1))
  done
  echo "finished after $step steps"
