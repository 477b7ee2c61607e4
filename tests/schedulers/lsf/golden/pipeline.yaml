name: flow
jobs:
  prepare:
    run: ./prepare.sh > seeds.txt
    time: 90m
    memory: 4G
    queue: short
    account: Leaf Study
    email: alice@example.org
    email_on: [begin, end]
    hold: true
  simulate:
    after: [prepare]
    array: 0-9%4
    command: [./sim, two words, $HPCTUI_INDEX]
    nodes: 2
    tasks: 8
    cpus: 2
    launcher: {name: mpirun, tasks_per_node_flag: -npernode}
    memory: 16G
    gpus: a100:2
    lsf: {hosts: [rack1, rack2], directives: [-x]}
  measure:
    after_each: [simulate]
    array: 0-9
    run: ./measure $HPCTUI_INDEX
    logs: none
  report:
    after: [measure]
    run: ./report
  alert:
    after_failed: [simulate]
    run: ./alert
