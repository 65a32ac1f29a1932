"""Does to a pod on the API server what a scheduler and a kubelet would."""

import json


def create_pod(cluster, name, annotations=None):
    """Returns its uid."""
    annotations = {"note": "a line break that JSON leaves unescaped: \x85"} | (annotations or {})
    metadata = {"name": name, "namespace": "default", "labels": {"app": "shop"}, "annotations": annotations}
    spec = {"nodeName": "node-1", "containers": [{"name": "main", "image": f"{name}:1"}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    return cluster.kubectl("create", "-f-", "-ojsonpath={.metadata.uid}", stdin=json.dumps(pod))


def start_pod(cluster, name, container, image=None):
    status = {"name": "main", "image": image or f"{name}:1", "imageID": "", "containerID": container}
    patch = {"status": {"containerStatuses": [status | {"ready": True, "restartCount": 0}]}}
    cluster.kubectl("patch", "pod", name, "--subresource=status", "--type=merge", f"--patch={json.dumps(patch)}")


def delete_pod(cluster, name):
    cluster.kubectl("delete", "--raw", f"/api/v1/namespaces/default/pods/{name}?gracePeriodSeconds=0")
