# The RoCE network that executor-pod.yaml asks for. Apply it once, in the namespace of the executors.
# The cluster needs Multus, the macvlan and whereabouts plugins, and an RDMA device plugin that offers the same card.
# Set "master" to the card's interface on the nodes, "mtu" to the fabric's, and "range" to free addresses on it.
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: slipstream-rdma
spec:
  config: |
    {
      "cniVersion": "0.3.1",
      "type": "macvlan",
      "master": "ens1f0",
      "mode": "bridge",
      "mtu": 4200,
      "ipam": {"type": "whereabouts", "range": "198.18.0.0/20"}
    }
