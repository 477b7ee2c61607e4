# Four ranks on two nodes. The site's launcher starts them: srun, jsrun, aprun or mpiexec.
# Put your MPI program in `command`, and what it needs in `modules`.
#
#   hpctui render mpi.yaml --site frontier
name: mpi
snapshot: true  # each run works in a folder of its own
upload: []      # [.] sends this file's folder along
command: [hostname]
nodes: 2
tasks_per_node: 2
cpus: 1
time: 5m
