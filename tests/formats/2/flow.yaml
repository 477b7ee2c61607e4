name: stored
defaults: {time: 5m, env: {LABEL: größe}}
jobs:
  first: {run: echo first >> ran}
  many:
    after: first
    array: 1-3%1
    run: echo many$HPCTUI_INDEX >> ran; [ $HPCTUI_INDEX != 2 -o -e mended ]
  last: {after: many, command: [sh, -c, echo last >> ran], args: {verbose: true}}
