# Polaris, ALCF. From ALCF's user guides, August 2026.
name: polaris
scheduler: pbs
launcher:
  name: mpiexec
  tasks_per_node_flag: --ppn
  cpus_flag: --depth
  options: [--cpu-bind, depth]
# Programs that share a node need a --cpu-bind list each, which hpctui does not write.
whole_node_steps: true
node: {cores: 32, threads_per_core: 2, memory: 512G, gpus: 4}
queues:
  debug: {max_nodes: 2, min_time: 5m, max_time: 1h}
  debug-scaling: {max_nodes: 10, min_time: 5m, max_time: 1h}
  preemptable: {max_nodes: 10, min_time: 5m, max_time: 72h}
  capacity: {max_nodes: 4, min_time: 5m, max_time: 168h}
  prod:
    min_nodes: 10
    max_nodes: 496
    max_time: 24h
    tiers:
      - {max_nodes: 24, max_time: 3h}
      - {max_nodes: 99, max_time: 6h}
defaults:
  pbs:
    chunk: {system: polaris}
    directives: [-l place=scatter, "-l filesystems=home:eagle"]
