# LUMI. From the LUMI user guide, October 2024.
name: lumi
scheduler: slurm
launcher: srun
# Most CPU nodes have 256G, and some more. Each of the 4 MI250X cards counts as 2 GPUs.
node: {cores: 128}
gpu_node: {cores: 56, memory: 512G, gpus: 8}
queues:
  standard: {max_nodes: 512, max_time: 2d}
  small: {max_nodes: 4, max_time: 3d, max_jobs: 220}
  debug: {max_nodes: 4, max_time: 30m, max_jobs: 2}
  largemem: {max_nodes: 1, max_time: 1d}
  standard-g: {max_nodes: 1024, max_time: 2d, node: {cores: 56, memory: 512G, gpus: 8}}
  small-g: {max_nodes: 4, max_time: 3d, node: {cores: 56, memory: 512G, gpus: 8}}
  dev-g: {max_nodes: 32, max_time: 3h, node: {cores: 56, memory: 512G, gpus: 8}}
