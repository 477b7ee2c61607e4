# Summit, OLCF, retired on 15 November 2024. From OLCF's archived user guide.
name: summit
scheduler: lsf
retired: true
account_flag: -P
launcher: jsrun
node: {cores: 42, memory: 512G, gpus: 6}
default_queue: batch
queues:
  batch:
    max_time: 24h
    tiers:
      - {max_nodes: 45, max_time: 2h}
      - {max_nodes: 91, max_time: 6h}
      - {max_nodes: 921, max_time: 12h}
    max_jobs: 100
defaults:
  lsf: {script_by: path, whole_nodes: true}
