# The batch service of lxplus, CERN. From CERN's batch documentation and public scripts that cite it; undated.
# The scheduler's commands need a valid Kerberos ticket: without one, condor_q says that the schedd may be down.
name: lxplus
scheduler: htcondor
defaults:
  htcondor: {time_attribute: MaxRunTime}
