# Derecho, NCAR. From NCAR's HPC documentation, May 2026.
name: derecho
scheduler: pbs
launcher:
  name: mpiexec
  tasks_per_node_flag: -ppn
  cpus_flag: -d
  options: [--cpu-bind, depth]
# Programs that share a node need a --cpu-bind list each, which hpctui does not write.
whole_node_steps: true
node: {cores: 128, memory: 256G}
gpu_node: {cores: 64, memory: 512G, gpus: 4}
queues:
  main: {max_time: 12h}
  develop: {max_time: 6h}
  preempt: {max_time: 100h}
# qstat answers from a cache of this age.
min_poll: 10s
