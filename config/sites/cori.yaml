# Cori phase 1, NERSC, now retired. From the site settings of LensTools; undated.
name: cori
scheduler: slurm
retired: true
shell: "#!/bin/bash -l"
account_flag: none
launcher: srun
whole_node_steps: true
node: {cores: 32, memory: 128G}
