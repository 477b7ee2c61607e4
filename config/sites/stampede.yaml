# The first Stampede, TACC, now retired. From the site settings of LensTools; undated.
name: stampede
scheduler: slurm
retired: true
account_flag: -A
launcher: ibrun
node: {cores: 16, memory: 32G}
