# Moves /home to a MooseFS server, and mounts it once for each host. Every mount is a client with caches of its own.
set -eu
. /waiting.sh

server=192.0.2.1 # MooseFS refuses 127.0.0.1 for a chunk server; this address exists only in the node's own network
seconds=10
caches=mfsattrcacheto=$seconds,mfsentrycacheto=$seconds,mfsdirentrycacheto=$seconds,mfsnegentrycacheto=$seconds

ip address add $server/32 dev lo
install -d -o mfs -g mfs /var/lib/mfs/chunks
install -o mfs -g mfs /var/lib/mfs/metadata.mfs.empty /var/lib/mfs/metadata.mfs
echo '* / rw,alldirs,maproot=0' >/etc/mfs/mfsexports.cfg
echo /var/lib/mfs/chunks >/etc/mfs/mfshdd.cfg
# By default these daemons put themselves ahead of everything else on the machine.
printf '%s\n' 'NICE_LEVEL = 0' 'DISABLE_OOM_KILLER = 0' | tee /etc/mfs/mfsmaster.cfg >/etc/mfs/mfschunkserver.cfg
echo "MASTER_HOST = $server" >>/etc/mfs/mfschunkserver.cfg
mfsmaster start
mfschunkserver start

for host in login1 n1 n2 n3 n4 condor gridengine; do
    mkdir -p /clients/$host
    mfsmount /clients/$host -H $server -o "$caches,mfsnice=0,mfsallowoomkiller"
done
cp -a /home/. /clients/login1
mount --bind /clients/login1 /home

# HTCondor's starters, and so its jobs, descend from the startd. The schedd and DAGMan stay on the login's client.
printf '%s\n' '#!/bin/sh' 'exec bash /on-host.sh condor /usr/sbin/condor_startd "$@"' >/usr/local/sbin/condor_startd
chmod +x /usr/local/sbin/condor_startd
echo 'STARTD = /usr/local/sbin/condor_startd' >/etc/condor/config.d/99-network-home.conf
