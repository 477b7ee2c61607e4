# Leonardo's Booster module, CINECA. The nodes are from CINECA's documentation; the partition and the QOS limits are
# from its users' public notes. Both are undated.
name: leonardo
scheduler: slurm
launcher: srun
node: {cores: 32, memory: 512G, gpus: 4}
queue_key: qos
queues:
  normal: {max_time: 24h}
  boost_qos_dbg: {max_time: 30m}
  boost_qos_bprod: {min_nodes: 65, max_nodes: 256, max_time: 24h}
  boost_qos_lprod: {max_time: 4d}
defaults:
  queue: boost_usr_prod
