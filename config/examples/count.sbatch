#!/bin/bash
# A job script as sbatch takes it. It adds up the numbers from 1 to its argument.
#SBATCH --job-name=count
#SBATCH --time=5

seq "${1:-10}" | awk '{ sum += $1 } END { print sum }'
