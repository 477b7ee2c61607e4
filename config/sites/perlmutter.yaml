# Perlmutter, NERSC. From NERSC's documentation (architecture, beginner guide, job policy) and training; undated.
# Choose the kind of node in your job or cluster: slurm: {directives: [--constraint=gpu]}.
name: perlmutter
scheduler: slurm
launcher: srun
node: {cores: 128, threads_per_core: 2, memory: 512G}
gpu_node: {cores: 64, threads_per_core: 2, memory: 256G, gpus: 4}
queue_key: qos
default_queue: debug
queues:
  debug: {}
  regular: {}
