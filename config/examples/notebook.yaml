# JupyterLab on a compute node. It needs `jupyter` on the PATH there: add `modules` or `conda` for that.
#
#   hpctui submit notebook.yaml           # then P in the dashboard, or: hpctui forward RUN 8888
#   hpctui shell RUN -- cat token         # what Jupyter asks for in the browser
name: notebook
snapshot: true  # each run works in a folder of its own
upload: []
time: 2h
memory: 4G
run: |
  # Others on the node can reach its loopback, and may read the log. So the token is in a private file alone.
  (umask 077; head -c 24 /dev/urandom | base64 | tr -d '\n+/' > token)
  JUPYTER_TOKEN_FILE=$PWD/token jupyter lab --no-browser --ip=127.0.0.1
