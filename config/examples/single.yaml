# One job. Its keys can stand at the top of the file.
#
#   hpctui submit single.yaml -c local --wait
name: single
snapshot: true  # each run works in a folder of its own
upload: []      # [.] sends this file's folder along
run: |
  echo "hello from $(hostname)"
  seq 1000 | awk '{ sum += $1 } END { print sum }' > sum.txt
time: 5m
