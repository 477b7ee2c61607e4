# Frontera, TACC. From TACC's user guide, August 2026.
name: frontera
scheduler: slurm
launcher: ibrun
node: {cores: 56, memory: 192G}
queues:
  normal: {min_nodes: 3, max_nodes: 512, max_time: 48h}
  small: {max_nodes: 2, max_time: 48h}
  development: {max_nodes: 40, max_time: 2h}
  flex: {max_nodes: 128, max_time: 48h}
  rtx: {max_nodes: 16, max_time: 48h, node: {memory: 128G, gpus: 4}}
  rtx-dev: {max_nodes: 2, max_time: 2h, node: {memory: 128G, gpus: 4}}
  nvdimm: {max_nodes: 4, max_time: 48h, node: {cores: 112, memory: 2150G}}
rejects: [--mem]
