#!/usr/bin/env bash
# Gives the files to a real control plane and the Dask operator, in a network namespace with only
# loopback. There is no node, so no container runs: the job's failure is written into its status.
# Needs root, openssl, iproute2, and conda-forge's etcd, kubernetes-server and kubernetes-client.
if [[ ${1:-} != inside ]]; then exec unshare --net "$0" inside; fi
source "$(dirname "$0")/../common.sh"
stop_signal=KILL
ip link set lo up
export KUBECONFIG=$work/config KUBECACHEDIR=$work/cache NO_PROXY='*' no_proxy='*'

token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >"$work/tokens.csv"
openssl genrsa -out "$work/accounts.key" 2048 2>/dev/null
background etcd etcd --data-dir "$work/etcd" --unsafe-no-fsync
background api kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$work" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
    --token-auth-file "$work/tokens.csv" --service-cluster-ip-range 10.77.0.0/24 \
    --service-account-issuer check --service-account-key-file "$work/accounts.key" \
    --service-account-signing-key-file "$work/accounts.key"
await test -s "$work/apiserver.crt"
{
    kubectl config set-cluster check --server https://127.0.0.1:6443 \
        --certificate-authority "$work/apiserver.crt"
    kubectl config set-credentials admin --token "$token"
    kubectl config set-context check --cluster check --user admin --namespace facesphere
    kubectl config use-context check
} >/dev/null
await kubectl get --raw /readyz

package=$(python -c 'from importlib.util import find_spec as f; print(f("dask_kubernetes").origin)')
kubectl create -f "${package%/*}/operator/deployment/helm/dask-kubernetes-operator/crds"
kubectl wait --for condition=established crd --all
background controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 \
    --leader-elect=false --controllers deployment,replicaset,serviceaccount,garbagecollector
background operator kopf run -m dask_kubernetes.operator.controller --all-namespaces --standalone

kubectl apply -f "$deploy/kubernetes/namespace.yaml"
await kubectl get serviceaccount default
kubectl apply -f "$deploy/kubernetes/job.yaml"
has_pods() { (($(kubectl get pods -o name | wc -l) == $1)); }
await has_pods 10 # the job, the scheduler and eight workers, all let in as `restricted`
kubectl get service/study-scheduler deployment/study-scheduler

kubectl patch pod study-runner --subresource status -p '{"status": {"phase": "Failed"}}'
await has_pods 1
kubectl wait daskjob study --for 'jsonpath={.status.jobStatus}=Failed'
echo "Passed: the operator makes every pod, and a failed job frees its cluster."
