# Stampede3, TACC. From TACC's user guide, June 2026.
name: stampede3
scheduler: slurm
launcher: ibrun
# The queue decides the kind of node, GPUs included.
queues:
  skx: {max_nodes: 256, max_time: 48h, max_jobs: 60, node: {cores: 48, memory: 192G}}
  skx-dev: {max_nodes: 16, max_time: 2h, max_jobs: 4, node: {cores: 48, memory: 192G}}
  icx: {max_nodes: 32, max_time: 48h, max_jobs: 20, node: {cores: 80, memory: 256G}}
  spr: {max_nodes: 32, max_time: 48h, max_jobs: 36, node: {cores: 112, memory: 128G}}
  nvdimm: {max_nodes: 1, max_time: 48h, max_jobs: 4, node: {cores: 80, memory: 4T}}
  h100: {max_nodes: 4, max_time: 48h, max_jobs: 4, node: {cores: 96, memory: 1T, gpus: 4}}
  pvc: {max_nodes: 4, max_time: 48h, max_jobs: 4, node: {cores: 96, memory: 1T, gpus: 4}}
rejects: [--mem, --gres]
