#!/bin/bash
# Runs in the guest: makes it a Kubernetes node until the file `stop` appears. The argument is Kafka's port.
# The node begins with the label that keeps the collector away.
set -eu
modprobe --all bridge veth
mount --make-rshared /
mkdir -p /opt/cni /etc/cni/net.d
cp -r bin /opt/cni
cp pods.conflist /etc/cni/net.d
PATH=/opt/cni/bin:$PATH

# Pods find Kafka at their gateway.
ip link add cni0 type bridge
ip address add 10.88.0.1/16 dev cni0
socat "TCP-LISTEN:$1,bind=10.88.0.1,fork" "TCP:10.0.2.100:$1" &

containerd --config containerd.toml &>containerd.log &
until [[ -S /run/containerd/containerd.sock ]]; do sleep 1; done
ctr --namespace k8s.io images import pause.tar
kubelet --config kubelet.json --kubeconfig kubeconfig --hostname-override localhost --node-ip 10.0.2.15 \
  --node-labels backtrail/collector=off &>kubelet.log &
kubelet=$!
for image in shop collector; do ctr --namespace k8s.io images import $image.tar; done
touch imported

until [[ -e stop ]]; do
  kill -0 $kubelet
  sleep 1
done
cp -r /var/log/pods .
