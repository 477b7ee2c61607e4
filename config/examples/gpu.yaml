# A job with a GPU. Write `gpus: a100:1` to ask for a model, and add the `queue` that has them at your site.
#
#   hpctui render gpu.yaml --scheduler slurm
name: gpu
snapshot: true  # each run works in a folder of its own
upload: []      # [.] sends this file's folder along
run: |
  echo "my GPUs: ${CUDA_VISIBLE_DEVICES:-not listed}"
  if command -v nvidia-smi > /dev/null; then nvidia-smi -L; fi
gpus: 1
cpus: 2
memory: 1G
time: 5m
