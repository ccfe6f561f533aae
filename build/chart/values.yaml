image:
  # No image is published: build build/Dockerfile, push it, and name it here.
  repository: outflow
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Where the API server is, for clusters in which nodes cannot reach the kubernetes Service.
apiServer:
  host: ""
  port: 6443

# The nodes that run the agent and Open vSwitch. Policies wait for every node that has their pods.
nodeSelector:
  kubernetes.io/os: linux
tolerations:
- operator: Exists

cni:
  confDir: /etc/cni/net.d
  binDir: /opt/cni/bin

agent:
  # Linking a gateway pod means entering its network namespace, which takes CAP_SYS_ADMIN.
  gatewayPods: true
  # UDP, between all nodes.
  tunnelPort: 6091
  # A gateway is dead after three intervals.
  bfdInterval: 100ms
  # How long a gateway keeps its addresses while its agent is away, as in an upgrade. Nobody answers
  # ARP for them meanwhile, so stay below the time for which your routers remember an answer.
  gatewayLeaseSeconds: 10
  # Survives a reboot.
  stateDir: /var/lib/outflow
  # On 127.0.0.1.
  healthPort: 9691
  # How many agents an upgrade replaces at once.
  maxUnavailable: 1
  # More flags of `outflow agent`, such as --packet-mark=0x10000000.
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}

controller:
  # Each needs a node of its own.
  replicas: 2
  # On 127.0.0.1.
  healthPort: 9692
  # The cluster's own ranges, where they cannot be detected.
  podCIDRs: []
  serviceCIDRs: []
  # More flags of `outflow controller`, such as --max-addresses=10.
  extraArgs: []
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: CriticalAddonsOnly, operator: Exists}
  resources:
    requests: {cpu: 50m, memory: 96Mi}

ovs:
  # Runs Open vSwitch on the nodes that have none. On the others its pod only stands by.
  enabled: true
  # Where the CNI's or the host's Open vSwitch has its sockets, under /run.
  runDirs: [/run/antrea/openvswitch, /run/openvswitch]
  # The default is Outflow's image at the first install. An upgrade leaves it as it is.
  image: ""
  resources:
    requests: {cpu: 50m, memory: 96Mi}

monitoring:
  # Serves metrics on the nodes' addresses, over HTTPS, to tokens that may get /metrics.
  enabled: false
  agentPort: 9693
  controllerPort: 9694
  # These two need the Prometheus operator's CRDs.
  serviceMonitor: true
  alerts: true
  # A ConfigMap for Grafana's sidecar.
  dashboard: true
  # What your Prometheus selects ServiceMonitors and rules by, such as {release: prometheus}.
  labels: {}
