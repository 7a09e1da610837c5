# docs/kubernetes.md describes every value.

# A released chart names its own image. From a checkout, build deploy/Dockerfile and push it to your registry.
image:
  repository: zoneferry
  tag: latest
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The gateway's own file, as in docs/configuration.md. The chart fills in
# listen, export_listen, admin, drain and federation, and cache.max_bytes unless
# you set it.
config:
  clusters:
    - name: local
      zones: [consul, consul.local]
      upstreams: ["consul-dns.consul.svc:53"]

# Names of Secrets, each mounted as /etc/zoneferry/secrets/NAME/KEY.
secrets: []

federation:
  enabled: false
  advertise: ""
  peers: []
  accept: []
  deny: []
  # Holds tls.crt, tls.key and ca.crt.
  secretName: zoneferry-federation
  # A ConfigMap whose ca.crt is used instead, so that it can hold two CAs.
  caConfigMap: ""
  # Has cert-manager fill the Secret.
  certificate:
    enabled: false
    dnsNames: []
    issuerRef: {name: "", kind: ClusterIssuer, group: cert-manager.io}

# In the pod. Services offer DNS on port 53.
ports:
  dns: 8053
  admin: 8153
  peer: 8054
  # For other clusters. It is open only if a cluster in config has exports.
  export: 8055

drainSeconds: 10
terminationGracePeriodSeconds: 30

# GOMEMLIMIT and the cache's size follow the memory limit. There is no CPU
# limit, because throttling would show in every client's latency.
resources:
  requests: {cpu: 100m}
  limits: {memory: 256Mi}

replicas: 2
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  cpuPercent: 70
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
topologySpread:
  keys: [topology.kubernetes.io/zone, kubernetes.io/hostname]
  whenUnsatisfiable: ScheduleAnyway

# With exports, a LoadBalancer moves to a second Service, NAME-export, which
# leads to ports.export. The first stays as a ClusterIP, for this cluster.
service:
  type: ClusterIP
  clusterIP: ""
  annotations: {}
  # Required with type LoadBalancer.
  sourceRanges: []
  # On GKE, one TCP and UDP Service needs networking.gke.io/l4-regional-internal.
  loadBalancerClass: ""

# See values-aws-nlb.yaml.
nlb:
  enabled: false
  subnets: []
  deregistrationDelaySeconds: 120

# See values-ingress-nginx.yaml.
ingressNginx:
  enabled: false
  namespace: ingress-nginx
  selector:
    app.kubernetes.io/name: ingress-nginx
    app.kubernetes.io/component: controller
  ports: {dns: 8053, peer: 8054}
  createConfigMaps: true
  annotations: {}
  sourceRanges: []

# Each list holds NetworkPolicy peers to admit besides those the chart knows of.
networkPolicy:
  enabled: false
  dnsFrom: []
  exportFrom: []
  adminFrom: []
  peerFrom: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

fullnameOverride: ""
serviceAccountName: ""
priorityClassName: ""
podLabels: {}
podAnnotations: {}
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
nodeSelector: {}
tolerations: []
affinity: {}
