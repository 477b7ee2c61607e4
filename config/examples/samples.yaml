# A pipeline over a sample sheet. Add a row to samples.csv and submit it again: only that sample and the merge run.
#
#   hpctui submit samples.yaml -c local --wait
#   hpctui submit samples.yaml -c local --dry-run
name: samples
upload: [samples.csv]
download: [gc.txt]
defaults: {table: samples.csv, time: 5m}
jobs:
  sequence:
    run: awk -v n="$reads" 'BEGIN { srand(n); while (n--) print substr("ACGT", 1 + int(4 * rand()), 1) }' > "bases/$sample.txt"
    memory: $mem
    creates: [bases/$sample.txt]

  count:
    after_each: sequence
    run: awk -v s="$sample" '/[GC]/ { gc++ } END { print s, "gc=" gc / NR }' "bases/$sample.txt" | tee "gc/$sample.txt"
    pack: 4
    reads: [bases/$sample.txt]
    creates: [gc/$sample.txt]
    metrics: {gc: 'gc=(\S+)'}

  merge:
    table: none
    after: count
    # The names come from the sheet: gc/*.txt would also take in a sample that you have since removed.
    run: awk -F, 'NR > 1 && NF > 1 { print "gc/" $1 ".txt" }' samples.csv | xargs cat > gc.txt
    reads: [samples.csv]
    creates: [gc.txt]
