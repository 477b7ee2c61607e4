# Starts Grid Engine with one queue of 32 slots, quick to schedule and to account, and returns once it takes jobs.
set -eu
. /waiting.sh
cd /tmp

# change SHOW MODIFY NAME=VALUE...: sets values in one of qconf's configurations.
change() {
    local each edits=(-e '/^#/d')
    for each in "${@:3}"; do edits+=(-e "s|^${each%%=*} .*|${each%%=*} ${each#*=}|"); done
    SGE_SINGLE_LINE=1 qconf "$1" | sed "${edits[@]}" >global
    qconf "$2" global
}

# Every command runs this script, which takes a dozen processes to name the processor.
arch=/usr/share/gridengine/util/arch
printf '#!/bin/sh\necho %s\n' "$($arch)" >arch
install arch $arch

/etc/init.d/gridengine-master start
until_ok qconf -sconf
qconf -as login1
change -sconf -Mconf mailer=/bin/true load_report_time=00:00:05 \
    'reporting_params=accounting=true reporting=false flush_time=00:00:01 joblog=false'
change -ssconf -Msconf schedule_interval=0:0:2 flush_submit_sec=1 flush_finish_sec=1 job_load_adjustments=NONE
for rule in 'smp $pe_slots' 'mpi $fill_up'; do
    printf '%s\n' "pe_name ${rule% *}" 'slots 999' 'user_lists NONE' 'xuser_lists NONE' 'start_proc_args NONE' \
        'stop_proc_args NONE' "allocation_rule ${rule#* }" 'control_slaves FALSE' 'job_is_first_task TRUE' \
        'urgency_slots min' 'accounting_summary FALSE' 'qsort_args NONE' >pe
    qconf -Ap pe
done
change -sq -Aq qname=all.q hostlist=login1 slots=32 load_thresholds=NONE 'pe_list=smp mpi'
rm arch global pe
bash /on-host.sh gridengine /etc/init.d/gridengine-exec start
until_ok sh -c 'qstat -f -qs u -xml | grep -c Queue-List | grep -qx 0'
