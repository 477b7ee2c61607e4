# Edison, NERSC, now retired. From the site settings of LensTools; undated.
name: edison
scheduler: slurm
retired: true
shell: "#!/bin/bash -l"
account_flag: none
launcher: srun
whole_node_steps: true
node: {cores: 24, memory: 64G}
