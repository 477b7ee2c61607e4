name: flow
account: ABC123
time: 2h
nodes: 2
tasks: 12
gpus: 6
replicates: 3
command: [./md]
lsf: {alloc_flags: [gpumps, smt1]}
