# Frontier, OLCF. From OLCF's user documentation, July 2026.
name: frontier
scheduler: slurm
launcher: srun
# Of 64 cores, 8 are kept for the system. Each of the 4 MI250X cards counts as 2 GPUs.
node: {cores: 56, memory: 512G, gpus: 8}
default_queue: batch
queues:
  batch:
    max_time: 12h
    tiers:
      - {max_nodes: 91, max_time: 2h}
      - {max_nodes: 183, max_time: 6h}
    max_jobs: 100
  extended: {max_nodes: 64, max_time: 24h, max_jobs: 100}
