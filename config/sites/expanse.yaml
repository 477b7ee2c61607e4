# Expanse, SDSC. From the ACCESS documentation and SDSC's Expanse 101 tutorial, June 2026.
name: expanse
scheduler: slurm
launcher: {name: srun, options: [--mpi=pmi2]}
node: {cores: 128, memory: 256G}
queues:
  compute: {max_nodes: 32, max_time: 48h}
  shared: {max_nodes: 1, max_time: 48h}
  large-shared: {max_nodes: 1, max_time: 48h, node: {memory: 2T}}
  debug: {max_nodes: 2, max_time: 30m}
  gpu: {max_nodes: 4, max_time: 48h, node: {cores: 40, gpus: 4}}
  gpu-shared: {max_nodes: 1, max_time: 48h, node: {cores: 40, gpus: 4}}
  gpu-debug: {max_nodes: 2, max_time: 30m, node: {cores: 40, gpus: 4}}
