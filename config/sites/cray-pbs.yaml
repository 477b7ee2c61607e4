# Any Cray with ALPS under PBS. From Cray's aprun guide and the site settings of LensTools; undated.
# Copy it and add your machine's `node: {cores: N}`. Under Torque, write torque for pbs in both places.
name: cray-pbs
scheduler: pbs
launcher: aprun
whole_node_steps: true
defaults:
  pbs: {resources: mpp}
