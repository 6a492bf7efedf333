# The template for RDMA that kubernetes.conf can name. The image needs rdma-core, or for EFA, AWS's libfabric.
apiVersion: v1
kind: Pod
metadata:
  annotations:
    # On RoCE a card is usable only with an address of the pod's own. Multus adds the network of rdma-network.yaml
    # as a second interface. On EFA, and on InfiniBand with a shared device, leave this line out.
    k8s.v1.cni.cncf.io/networks: slipstream-rdma
spec:
  containers:
    - name: spark-kubernetes-executor
      securityContext:
        capabilities:
          # Lifts the memlock limit for a process that runs as root. For Spark's usual user 185,
          # give the node's container runtime LimitMEMLOCK=infinity instead.
          add: ["IPC_LOCK"]
      resources:
        limits:
          # The name is the one that your RDMA device plugin offers. EFA's is vpc.amazonaws.com/efa.
          rdma/hca_shared_devices_a: 1
