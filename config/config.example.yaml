# Copy this to ~/.config/hpctui/config.yaml and keep the clusters that you use. Every key is optional.
# With no file, `hpctui` uses the scheduler on this machine, and `hpctui -c HOST` the one on an SSH host.

clusters:
  # A cluster over SSH. Its name here is what `-c` and a workflow's `cluster` take.
  perlmutter:
    host: pm                      # an alias from your ssh_config, or user@host
    ssh_config: ~/.ssh/config
    transport: openssh            # the system's ssh, or asyncssh, the built-in one; chosen at each login if left out
    scheduler: slurm              # slurm, htcondor, lsf, pbs, torque or local; detected if left out
    site: perlmutter              # a shipped profile, or the path of your own, relative to this file
    workdir: $SCRATCH/runs        # ~ and $VARIABLES expand on the cluster
    poll: 30s                     # how often the queue is asked while nothing changes
    max_jobs: 500                 # counts array tasks; further ones wait in hpctui
    defaults:                     # job keys, for every workflow on this cluster
      account: m1234
      qos: regular
      slurm:
        directives: [--constraint=cpu]

  # With no host, the scheduler on this machine.
  here:
    setup:                        # shell lines that run before the scheduler's commands
      - module load slurm

# A command, as a list of words, that gets each event as JSON on stdin. A path is relative to this file.
# notify: [./tell-me.sh]
